"""Finds what `uses` names: a step or a playbook that is built in, a plug-in's, or the user's own."""

import importlib
import sys
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from migrator import _registry
from migrator._engine.step import DEFINED_STEPS, Step, require_same_step
from migrator._errors import PlaybookError
from migrator._files import blob_id, normalised
from migrator._playbook.document import Document
from migrator._playbook.source import parse_yaml, read_text
from migrator._shipping import shipped_playbooks
from migrator._words import did_you_mean

_MODULE_PREFIX = "_migrator_steps_"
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
        return "" if isinstance(found, Path) and found.is_file() else f"is not the Path of a file: {found!r}"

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


class Finder:
    def __init__(self, pinned: Mapping[str, str], files: dict[Path, Document]) -> None:
        self._files = files
        # Shipped playbooks by name: as the run first saw them, and as they are found from now on.
        self.shipped = dict(pinned)
        self._modules: dict[Path, ModuleType] = {}

    def find(self, uses: Any, folder: Path) -> type[Step] | Document:
        found = self._find(uses, folder)
        if isinstance(found, type) and _registry.is_built_in("step", vars(found).get("uses", "")):
            require_same_step(step_class(found.uses), found)
        return found

    def _find(self, uses: Any, folder: Path) -> type[Step] | Document:
        if isinstance(uses, Document) or (isinstance(uses, type) and issubclass(uses, Step)):
            return uses
        if not isinstance(uses, str):
            raise PlaybookError("`uses` must name a step or a playbook", "`migrate steps` lists them.")
        if _registry.is_built_in("step", uses):
            return step_class(uses)
        if uses.endswith((".yaml", ".yml")):
            if (path := normalised(folder / uses)) not in self._files:
                self._files[path] = Document.read(path)
            return self._files[path]
        if ":" in uses:
            return self._users_class(uses, folder)
        if uses in playbook_names() and uses not in self.shipped:
            self.shipped[str(uses)] = read_text(playbook_file(uses), uses)
        if uses in self.shipped:
            return Document.of(parse_yaml(self.shipped[uses], "", folder), folder, uses)
        if uses in step_names():
            return step_class(uses)
        if uses in DEFINED_STEPS:
            return DEFINED_STEPS[uses]
        remedy = did_you_mean(uses, [*step_names(), *playbook_names(), *DEFINED_STEPS], "steps")
        details = [each.message for each in _registry.name_faults()]
        raise PlaybookError(f"no step or shipped playbook is called {uses}", remedy, details=details)

    def _users_class(self, uses: str, folder: Path) -> type[Step]:
        place, _, name = uses.rpartition(":")
        try:
            module = self._load(normalised(folder / place)) if place.endswith(".py") else importlib.import_module(place)
        except PlaybookError:
            raise
        except Exception as error:
            lines = [
                frame.lineno
                for frame in traceback.extract_tb(error.__traceback__)
                if frame.filename.endswith(place.lstrip("./"))
            ]
            raise PlaybookError(
                f"cannot load {place}{f' (line {lines[-1]})' if lines else ''}: {type(error).__name__}: {error}",
                "A step of your own is named as ./file.py:Class or package.module:Class.",
            ) from None
        steps = {
            key: value for key, value in vars(module).items() if isinstance(value, type) and issubclass(value, Step)
        }
        if name not in steps:
            raise PlaybookError(f"{place} has no step class {name}", did_you_mean(name, steps, "classes"))
        return steps[name]

    def _load(self, path: Path) -> ModuleType:
        if path not in self._modules:
            self._forget_other_playbooks_steps()
            module = ModuleType(f"{_MODULE_PREFIX}{blob_id(bytes(path))[:12]}")
            module.__file__ = str(path)
            sys.modules[module.__name__] = module
            # Not through importlib, which would write bytecode into the user's folder during a dry run.
            exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
            self._modules[path] = module
        return self._modules[path]

    def _forget_other_playbooks_steps(self) -> None:
        """Playbooks that one process reads in turn may each have a file of steps, with the same names in it."""
        own = {module.__name__ for module in self._modules.values()}
        for name, kind in list(DEFINED_STEPS.items()):
            if kind.__module__.startswith(_MODULE_PREFIX) and kind.__module__ not in own:
                del DEFINED_STEPS[name]
