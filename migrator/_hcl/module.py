"""The files of one Terraform module. A file is parsed only if it mentions what is being looked for."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from migrator._errors import BlockedError
from migrator._hcl.document import Block, Document
from migrator._hcl.references import Reference, find_references

SUFFIXES = (".tf", ".tf.json", ".tofu", ".tofu.json")


def is_configuration(path: Path) -> bool:
    return path.name.endswith(SUFFIXES) and not path.name.startswith((".", "#"))


class Module:
    def __init__(self, folder: Path, label: str, contents: Mapping[Path, bytes]) -> None:
        self._folder = folder
        self.label = label
        self._documents = {
            path: Document(path, content, f"{label}/{path.name}")
            for path, content in contents.items()
            if path.suffix == ".tf"
        }
        self._unedited = {path: content for path, content in contents.items() if path.suffix != ".tf"}

    def documents(self, *mentioning: str) -> Iterator[Document]:
        words = [word.encode() for word in mentioning]
        return (each for each in self._documents.values() if all(word in each.text for word in words))

    def document(self, name: str) -> Document:
        """The file of that name, which need not exist yet."""
        path = self._folder / name
        return self._documents.setdefault(path, Document(path, None, f"{self.label}/{name}"))

    def blocks(self, kind: str, *labels: str) -> list[Block]:
        return [block for each in self.documents(kind, *labels) for block in each.blocks(kind, *labels)]

    def blocks_naming(self, kind: str, attribute: str, address: str) -> list[Block]:
        """The `import`, `moved` or `removed` blocks whose `to` or `from` is this address."""
        return [
            block
            for each in self.documents(kind, address.partition(".")[0])
            for block in each.blocks(kind)
            if "".join((block.expression(attribute) or "").split()) == "".join(address.split())
        ]

    def editable(self, kind: str, *labels: str) -> Block | None:
        """The one block with these labels, if an edit to it alone has the whole effect."""
        for path, content in self._unedited.items():
            if all(label.encode() in content for label in labels):
                raise BlockedError(
                    f"{self.label}/{path.name} mentions {'.'.join(labels)}, and only .tf files can be edited",
                    "Move that part into a .tf file first.",
                )
        found = self.blocks(kind, *labels)
        if len(found) > 1:
            raise BlockedError(
                f"{'.'.join(labels)} is declared more than once, so an edit to one block may have no effect",
                "Fold the override into the main block first.",
                details=[block.where for block in found],
            )
        return found[0] if found else None

    def may_declare_elsewhere(self, *labels: str) -> bool:
        return any(all(label.encode() in content for label in labels) for content in self._unedited.values())

    def references(self, address: str) -> list[Reference]:
        return [found for each in self.documents(*address.split(".")) for found in find_references(each, address)]

    def changed(self) -> list[Document]:
        """The edited files, each checked to parse."""
        return [each for each in self._documents.values() if each.changed and each.root]
