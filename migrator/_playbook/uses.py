"""Finds what `uses` names: a step, a shipped playbook, another playbook, or a class of the user's."""

import importlib
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from migrator._engine.step import DEFINED_STEPS, Step, require_same_step
from migrator._errors import PlaybookError
from migrator._files import blob_id, normalised
from migrator._playbook.catalog import playbook_file, playbook_names, step_class, step_names
from migrator._playbook.document import Document
from migrator._playbook.source import parse_yaml, read_text
from migrator._registry import is_built_in, name_faults
from migrator._words import did_you_mean

_MODULE_PREFIX = "_migrator_steps_"


class Finder:
    def __init__(self, pinned: Mapping[str, str], files: dict[Path, Document]) -> None:
        self._files = files
        # Shipped playbooks by name: as the run first saw them, and as they are found from now on.
        self.shipped = dict(pinned)
        self._modules: dict[Path, ModuleType] = {}

    def find(self, uses: Any, folder: Path) -> type[Step] | Document:
        found = self._find(uses, folder)
        if isinstance(found, type) and is_built_in("step", vars(found).get("uses", "")):
            require_same_step(step_class(found.uses), found)
        return found

    def _find(self, uses: Any, folder: Path) -> type[Step] | Document:
        if isinstance(uses, Document) or (isinstance(uses, type) and issubclass(uses, Step)):
            return uses
        if not isinstance(uses, str):
            raise PlaybookError("`uses` must name a step or a playbook", "`migrate steps` lists them.")
        if is_built_in("step", uses):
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
        details = [each.message for each in name_faults()]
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
