"""The answers that a step can give when it looks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from migrator._engine.records import UndoRecord
from migrator._errors import BlockedError
from migrator._report.model import Change, Ownership


@dataclass(frozen=True, kw_only=True)
class Findings:
    outputs: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    owners: Sequence[Ownership] = ()


@dataclass(frozen=True)
class Done(Findings):
    """There is nothing to do, and this is why."""

    reason: str


@dataclass(frozen=True)
class Unchecked(Findings):
    """The check could not be made, and this is why. The run goes on, says so, and tries again when it is resumed."""

    reason: str


@dataclass(frozen=True)
class Needed(Findings):
    """These changes are needed. `undo` is saved before they are made."""

    changes: Sequence[Change]
    undo: UndoRecord | Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Blocked:
    """The step must not go on, and this is the remedy."""

    reason: str
    remedy: str = ""
    details: Sequence[str] = ()

    def error(self) -> BlockedError:
        return BlockedError(self.reason, self.remedy, details=self.details)


@dataclass(frozen=True)
class Deferred:
    """A dry run cannot know yet, and this is the most that the step will allow."""

    reason: str
    # None stands for anything within the step's `reach`.
    at_most: Sequence[Change] | None = None


Observation = Done | Unchecked | Needed | Blocked | Deferred


@dataclass(frozen=True)
class FileEdit:
    path: Path
    before: bytes | None
    after: bytes | None
    # Made by whoever knows which text is new, since only that is safe to show.
    diff: str


@dataclass(frozen=True, kw_only=True)
class Edits(Needed):
    """File changes as data, so that the engine can make them on disk or in a dry run alike."""

    edits: Sequence[FileEdit]
