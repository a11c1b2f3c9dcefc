"""Finds who else calls a local module, and makes a copy of it for one caller."""

import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from migrator._files import files_below, relative
from migrator._hcl.backend import BACKEND, declares
from migrator._hcl.document import Block
from migrator._hcl.edits import set_attribute
from migrator._hcl.module import Module, is_configuration
from migrator._hcl.tree import Calls, Tree, folder_of, is_local
from migrator._hcl.values import to_hcl
from migrator._owners.terraform.editor.edit_result import EditResult
from migrator._words import listing
from migrator.sdk import BlockedError, Blockers, Files

_SOURCE = re.compile(r"""\bsource"?\s*[=:]\s*"([^"\n]*(?:"[^"\n]*"[^"\n]*)*?)"\s*(?:[,}#]|//|/\*|$)""", re.MULTILINE)
_NOT_A_MODULES_OWN = r"\.git|\.terraform.*|\.migrator|terraform\.tfstate.*|.*\.tfvars(\.json)?"
_BESIDE_A_MODULE = ("examples", "tests")
# Anywhere but in a function that reads a file, the module's own path can end up in a resource.
_OWN_PATH = re.compile(rb'(?:\b((?:template)?file(?!set)\w*)\(\s*\\?"\$\{\s*)?\bpath\.module\b')
MOST_FILES = 200
_NOTE = "COPIED_FROM"
_NOTE_TEXT = """{}

This module is a copy of the one above, made by migrator for one caller. Changes there do not reach it.
While this file exists, no handover edits the original, since a rollback would return to it.
"""


class Callers:
    def __init__(self, tree: Tree, files: Files, playbook_folder: Path) -> None:
        self._tree = tree
        self._files = files
        self._playbook_folder = playbook_folder

    def paths_to(self, module: Module) -> list[Calls]:
        return [calls for calls, each in self._tree.local_modules() if each is module]

    def beyond_the_root(self, module: Module) -> list[str]:
        """Its callers outside this root's own code."""
        real = module.folder.resolve()
        if not real.is_relative_to(self._top):
            return ["whatever calls it from outside this repository"]
        ours = {each.folder.resolve() for _, each in self._tree.local_modules()}
        return self._copies_of(module) + sorted(
            {
                self._tree.label(file.parent)
                for file, source in self._sources
                if file.parent.resolve() not in ours and self._may_name(source, file.parent, real)
            }
        )

    def mind_links(self, roots: Iterable[Path]) -> list[str]:
        """Block an edit to a file that others share, unless they are these roots and link to it. Returns warnings."""
        blockers, warnings, named = Blockers(), [], set(map(self._tree.label, roots))
        for document in self._tree.changed():
            if not (others := self.sharing(document.path)):
                if document.path.is_symlink():
                    target = self._tree.label(document.path.resolve())
                    warnings.append(f"{document.label} is a link, so the file to commit is {target}.")
                continue
            if document.path.is_symlink():
                blockers.add(
                    BlockedError(
                        f"{document.label} is a link to a file that also serves {listing(others)}, and must be edited",
                        "Replace the link with a copy of the file. Then run the same command again.",
                    )
                )
            elif unnamed := [each for each in others if each not in named]:
                blockers.add(
                    BlockedError(
                        f"{document.label} must be edited, but {listing(unnamed)} links to it",
                        f"In {listing(unnamed)}, replace the link with a copy of the file. "
                        "Then run the same command again.",
                    )
                )
            warnings.append(f"{listing(others)} links to {document.label}, so its edits act there too.")
        blockers.raise_all()
        return warnings

    def sharing(self, path: Path) -> list[str]:
        """The other folders whose code has this very file, through a link or as the link's target."""
        real = path.resolve()
        if path.is_symlink() and not real.is_relative_to(self._top):
            return ["whatever reads it outside this repository"]
        folders = {each.parent for each in self._links if each.resolve() == real}
        is_called = any(self._may_name(source, file.parent, real.parent) for file, source in self._sources)
        if is_configuration(real) and (is_called or self._is_root(real.parent, but_for=real)):
            folders.add(real.parent)
        return sorted(self._tree.label(each) for each in folders if each.resolve() != path.parent.resolve())

    def _is_root(self, folder: Path, but_for: Path) -> bool:
        """A folder of files for others to link to may hold their backend too."""
        code = [each for each in self._files.within(folder) if is_configuration(each) and each != but_for]
        linked = {each.resolve() for each in self._links}
        return (
            any(folder.glob(".terraform*"))
            or any(folder.glob("terraform.tfstate*"))
            or any(declares(BACKEND, each, self._files.read(each) or b"") for each in code if each not in linked)
        )

    def _copies_of(self, module: Module) -> list[str]:
        """Their callers come back with a rollback, and must find it as they left it."""
        folder = module.folder
        notes = {path: self._files.read(path) for path in (*folder.parent.glob(f"*/{_NOTE}"), *self._files.overlay)}
        notes |= {path: content for path, (_, content) in self._tree.copies.items()}
        return sorted(
            f"a rollback from {self._tree.label(path.parent)}"
            for path, text in notes.items()
            if (path.name, path.parent.parent) == (_NOTE, folder.parent)
            and (text or b"").splitlines()[:1] == [f"../{folder.name}".encode()]
        )

    def others(self, calls: Calls) -> list[str]:
        module, caller = self._tree.module(calls), self._tree.module(calls[:-1])
        assert module
        here = [
            ".".join(f"module.{name}" for name in path)
            for path in self.paths_to(module)
            if (self._tree.module(path[:-1]), path[-1]) != (caller, calls[-1])
        ]
        return here + self.beyond_the_root(module)

    def give_own_copy(self, calls: Calls, others: list[str], result: EditResult) -> None:
        """Point a call at a copy of its module. It lies beside the original, so that relative paths in it hold."""
        tree, module, call = self._tree, self._tree.module(calls), self._tree.call(calls)
        caller = tree.module(calls[:-1])
        assert module and call and caller
        source = module.folder

        def refusal(why: str) -> BlockedError:
            return BlockedError(
                f"{call.where}: {module.label} also serves {listing(others)}, and is not copied since {why}",
                "Copy that module for this caller, point `source` at the copy, and run `terraform init`. "
                "Then run the same command again.",
            )

        if not isinstance(call, Block):
            raise refusal("this call is in JSON")
        if not source.resolve().is_relative_to(self._top) or tree.root.folder.is_relative_to(source):
            raise refusal("the copy would lie outside the repository, or hold the root")
        paths = list(itertools.islice(self._files_of(source), MOST_FILES + 1))
        if why := why_not_copied(paths, self._files, tree.label):
            raise refusal(why)
        target = self._free_folder(source, calls[-1])
        waiting = {path: content for path, (_, content) in tree.copies.items() if path.is_relative_to(source)}
        tree.copy({path: self._files.read(path) or b"" for path in paths} | waiting, source, target)
        tree.copies[target / _NOTE] = (module.label, _NOTE_TEXT.format(f"../{source.name}").encode())
        way = relative(target, caller.folder)
        set_attribute(call, "source", to_hcl(way if is_local(way) else f"./{way}"))
        result.did("copy module", module.label, f"to {tree.label(target)}")
        result.warnings.append(
            f"{module.label} also serves {listing(others)}, so module.{calls[-1]} now calls a copy of it, "
            f"{tree.label(target)}. Later changes to the original do not reach the copy. "
            "Each checkout needs a `terraform init` for it."
        )

    def _free_folder(self, source: Path, call: str) -> Path:
        own = call.removeprefix(f"{source.name}_")
        names = itertools.chain(
            [own, f"{self._tree.root.folder.name}-{own}"], (f"{own}-{n}" for n in itertools.count(2))
        )
        folders = (source.with_name(f"{source.name}-{name}") for name in names)
        return next(
            folder
            for folder in folders
            if not any(self._files_of(folder)) and not any(path.is_relative_to(folder) for path in self._tree.copies)
        )

    def _files_of(self, folder: Path) -> Iterator[Path]:
        rehearsed = [path for path in self._files.overlay if path.is_relative_to(folder) and not path.exists()]
        for path in itertools.chain(files_below(folder, _NOT_A_MODULES_OWN), rehearsed):
            is_there = self._files.overlay.get(path, b"") is not None
            if is_there and path.relative_to(folder).parts[0] not in _BESIDE_A_MODULE:
                yield path

    @cached_property
    def _top(self) -> Path:
        """The repository; without git, the folder that holds the playbook, the root and its modules."""
        root = self._tree.root.folder.resolve()
        if top := next((each for each in [root, *root.parents] if (each / ".git").exists()), None):
            return top
        folders = [self._playbook_folder, *(each.folder for _, each in self._tree.local_modules())]
        return Path(os.path.commonpath([each.resolve() for each in folders]))

    @cached_property
    def _code_files(self) -> list[Path]:
        return [path for path in files_below(self._top) if is_configuration(path) or path.suffix == ".hcl"]

    @cached_property
    def _links(self) -> list[Path]:
        return [path for path in self._code_files if path.is_symlink()]

    @cached_property
    def _sources(self) -> list[tuple[Path, str]]:
        """Read from the text, so that a file that cannot be parsed hides no caller."""
        texts = {path: (self._files.read(path) or b"").decode(errors="replace") for path in self._code_files}
        return [(path, source) for path, text in texts.items() for source in sources_in(text)]

    def _may_name(self, source: str, caller: Path, module: Path) -> bool:
        if is_local(source) and "${" not in source:
            return folder_of(source, caller).resolve() == module
        # Such as a git URL of this very repository, or Terragrunt's "${get_repo_root()}/modules/x".
        tail = source.partition("?")[0].replace("//", "/").rstrip("/")
        return tail.endswith(f"/{module.name if '${' in source else relative(module, self._top)}")


def why_not_copied(paths: Sequence[Path], files: Files, label: Callable[[Path], str]) -> str:
    """Empty if a copy of a module with these files is the same module."""
    if len(paths) > MOST_FILES:
        return f"it has over {MOST_FILES} files"
    if special := [path for path in paths if _is_special(path)]:
        return f"{label(special[0])} is a link or a program"
    for path in filter(is_configuration, paths):
        content = files.read(path) or b""
        if found := next((each for each in _OWN_PATH.finditer(content) if not each[1]), None):
            line = content.count(b"\n", 0, found.start()) + 1
            return f"{label(path)}:{line} uses `path.module`, which would change"
    return ""


def sources_in(code: str) -> list[str]:
    return _SOURCE.findall(code.replace("\r", ""))


def _is_special(path: Path) -> bool:
    """A copy would be a plain file. That does no harm to code, which some checkouts mark executable throughout."""
    if is_configuration(path) and path.is_file():
        return False
    return path.is_symlink() or (path.is_file() and os.access(path, os.X_OK) and path.read_bytes().startswith(b"#!"))
