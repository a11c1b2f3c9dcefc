"""The edits that were made in memory, as files to write in a safe order."""

from migrator._hcl.diff import safe_diff
from migrator._hcl.document import Document
from migrator._hcl.tree import Tree
from migrator._owners.terraform.editor.code_editor import MIGRATIONS_FILE
from migrator.sdk import FileEdit


def file_edits(tree: Tree) -> list[FileEdit]:
    documents = {each.path: each for each in tree.changed()}
    copies = []
    for path, (source, content) in tree.copies.items():
        edited = documents.pop(path, None)
        diff = "\n".join(filter(None, [f"+ … a copy of {source}", safe_diff(edited) if edited else ""]))
        copies.append(FileEdit(path, None, edited.text if edited else content, diff))
    # So that nobody who plans between two writes sees a loss: a `moved` block comes before its rename, and a resource's
    # block goes only after what was derived from it is in place.
    ordered = sorted(documents.values(), key=lambda each: (each.path.name != MIGRATIONS_FILE, _loses_a_resource(each)))
    return copies + [FileEdit(each.path, each.original, each.text, safe_diff(each)) for each in ordered]


def _loses_a_resource(document: Document) -> bool:
    return len(document.blocks("resource")) < len(Document(document.path, document.original).blocks("resource"))
