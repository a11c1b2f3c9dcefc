"""Finds, in a run's backups of a state, the entries that the run has forgotten."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from migrator._owners.terraform.inputs import Expected
from migrator._owners.terraform.records import BackupUndo, undo_records
from migrator._owners.terraform.root import Root
from migrator._owners.terraform.state import Instance, State
from migrator._resources.types import TASK_DEFINITION
from migrator.sdk import Run


@dataclass(frozen=True)
class BackedUp:
    state: State
    instance: Instance
    # What the address held before, if that was another object.
    earlier: Instance | None = None


class StateBackups:
    def __init__(self, run: Run, lineage: str, environment: str = "", facts: Iterable[Mapping[str, Any]] = ()) -> None:
        self._backups = run.backups(environment)
        records = run.original_records(environment)
        paths = [path for each in undo_records(records.values(), BackupUndo) for path in each.backups]
        # `prepare` writes no checkpoint, so the manifest names its backup.
        paths += [each["backup"] for each in (*facts, *(e.facts for e in records.values())) if "backup" in each]
        self._paths = [path for path in dict.fromkeys(paths) if f"terraform-{lineage}-" in path]

    @cached_property
    def _oldest_first(self) -> list[State]:
        states = [State(content, path) for path in self._paths if (content := self._backups.read(path))]
        return sorted(states, key=lambda each: each.serial)

    def entries(self, inverse: Sequence[Expected]) -> dict[str, BackedUp]:
        """By the address to which each goes back."""
        moved_to = {each.address: each.source or "" for each in inverse if each.action == "move"}
        imports = (each for each in inverse if each.action == "import")
        found = {each.address: self._entry(each, [each.address, moved_to.get(each.address, "")]) for each in imports}
        return {address: entry for address, entry in found.items() if entry}

    def _entry(self, inverse: Expected, places: Sequence[str]) -> BackedUp | None:
        held = [_held(state, places) for state in self._oldest_first]
        # A later backup may have another object at that address.
        until_it_left = [*itertools.takewhile(bool, itertools.dropwhile(lambda each: not each, held))]
        if (entries := [*filter(None, until_it_left)]) and entries[0].instance.type == TASK_DEFINITION.terraform:
            # With `track_latest`, later ones have followed deploys to other revisions.
            return next((each for each in entries if each.instance.import_id == inverse.source), None)
        if entries and entries[0].instance.import_id != entries[-1].instance.import_id:
            return replace(entries[-1], earlier=entries[0].instance)
        return entries[-1] if entries else None


def _held(state: State, places: Iterable[str]) -> BackedUp | None:
    return next((BackedUp(state, state.instances[each]) for each in places if each in state.instances), None)


def own_backups(run: Run, root: Root) -> StateBackups:
    lineage = root.state().lineage
    return run.shared((StateBackups, lineage), lambda: StateBackups(run, lineage))


def backups_of(run: Run, environment: str, root: Root) -> StateBackups:
    """Those of another environment that the root serves."""
    noted = (run.manifest.recall_by_environment(each).get(environment, {}) for each in run.original_records())
    facts = [each for each in noted if each.get("state", {}).get("root") == root.path]
    return StateBackups(run, facts[0]["state"]["lineage"] if facts else "", environment, facts)
