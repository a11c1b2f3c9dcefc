"""The steps and playbooks that `uses` can name: those that are built in, and those of plug-ins."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from migrator import _registry
from migrator._engine.step import Step
from migrator._errors import PlaybookError
from migrator._playbook.document import Document
from migrator._shipping import shipped_playbooks

Found = TypeVar("Found")


def step_names() -> list[str]:
    return sorted(_registry.names("step"))


def playbook_names() -> list[str]:
    return list(dict.fromkeys([*shipped_playbooks(), *sorted(_registry.names("playbook"))]))


def step_class(name: str) -> type[Step]:
    def fault_of(found: Any) -> str:
        is_step = isinstance(found, type) and issubclass(found, Step) and found.uses == name
        return "" if is_step else f'is not a Step class with `uses = "{name}"`'

    kind: type[Step] = _registry.load("step", name, fault_of)
    return kind


def playbook_file(name: str) -> Path:
    def fault_of(found: Any) -> str:
        return "" if isinstance(found, Path) and found.is_file() else "is not the Path of a file"

    if folder := shipped_playbooks().get(name):
        return folder / "playbook.yaml"
    return Path(_registry.load("playbook", name, fault_of))


def read_playbook(name: str) -> Document:
    return Document.read(playbook_file(name))


def usable(names: list[str], load: Callable[[str], Found]) -> dict[str, Found]:
    """Without those of broken plug-ins, which `doctor` reports."""
    found = {}
    for name in names:
        with suppress(PlaybookError):
            found[name] = load(name)
    return found
