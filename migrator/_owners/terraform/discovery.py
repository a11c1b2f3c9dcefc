"""Tells roots from modules, among the files of a repository."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from migrator._hcl.backend import BACKEND, declares
from migrator._hcl.document import Document
from migrator._hcl.module import Module, is_configuration
from migrator._hcl.tree import folder_of, is_local
from migrator._owners.terraform.wrappers import TERRAGRUNT_FILE
from migrator.sdk import BlockedError

_STATES = ("terraform.tfstate", "terraform.tfstate.d")


def find_roots(files: Sequence[Path]) -> list[Path]:
    """The folders that have a state or a backend; and those with a provider that no other code calls."""
    code: dict[Path, bytes] = {}
    for path in (each for each in files if is_configuration(each) or each.name == TERRAGRUNT_FILE):
        code[path] = b""
        with suppress(OSError):
            code[path] = path.read_bytes()
    roots = _folders({path: code.pop(path) for path in list(code) if path.name == TERRAGRUNT_FILE}, _is_unit)
    roots |= {each for each in {path.parent for path in code} if any((each / name).exists() for name in _STATES)}
    roots |= _folders(code, lambda path, text: declares(BACKEND, path, text))
    others = {path: text for path, text in code.items() if path.parent not in roots}
    providing = _folders(others, lambda path, text: bool(_module(path, text).declarations("provider")))
    called = {each for path, text in code.items() if providing for each in _called(path, text)}
    return sorted(roots | (providing - called))


def _folders(code: Mapping[Path, bytes], test: Callable[[Path, bytes], bool]) -> set[Path]:
    """A file that cannot be parsed may pass, so it counts: a root that is reported as unread is better than none."""
    found = set()
    for path, text in code.items():
        with suppress(BlockedError):
            if not test(path, text):
                continue
        found.add(path.parent)
    return found


def _is_unit(path: Path, text: bytes) -> bool:
    document = Document(path, text)
    return bool(document.blocks("include")) or any("source" in e.attributes() for e in document.blocks("terraform"))


def _called(path: Path, text: bytes) -> list[Path]:
    with suppress(BlockedError):
        sources = [each.string("source") or "" for each in _module(path, text).declarations("module")]
        return [folder_of(each, path.parent) for each in sources if is_local(each)]
    return []


def _module(path: Path, text: bytes) -> Module:
    return Module(path.parent, "", {path: text})
