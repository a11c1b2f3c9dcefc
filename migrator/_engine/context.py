"""What a step is given to work with."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

from migrator._errors import MigratorError, StepFailed
from migrator._fault_points import fault_point
from migrator._report.model import Mode
from migrator._secrets import Secrets

if TYPE_CHECKING:
    from migrator._engine.checkpoint import StepRecord
    from migrator._engine.editor import Editor
    from migrator._engine.files import Files
    from migrator._engine.journal import Journal
    from migrator._engine.program import Program
    from migrator._engine.review import Review
    from migrator._engine.step import StateWriter

Shared = TypeVar("Shared")


class Checkout(Protocol):
    """What version control knows of the user's files."""

    def earlier_content(self, run: Run, path: Path, blob: str) -> bytes | None: ...

    def is_ci(self) -> bool: ...

    def require_merged(self, run: Run, files: Sequence[Path]) -> None: ...

    def patch(self, run: Run, files: Sequence[Path]) -> bytes: ...


@dataclass
class Context:
    """The machinery of one run, for the engine and the built-in steps."""

    program: Program
    mode: Mode
    journal: Journal
    files: Files
    editor: Editor
    secrets: Secrets
    # Private folders. Scratch is removed at the end; logs are kept, except in a dry run.
    scratch: Path
    logs: Path
    markers: Path
    lifeline: int
    children_at_work: set[int]
    cleanup: ExitStack
    checkout: Checkout

    # The step at work.
    step_id: str = ""
    # The ids of its stage's steps, without those that a condition or a person has left out.
    stage: Callable[[], list[str]] = list
    interrupted: bool = False
    deadline: float | None = None
    progress: Callable[[str], None] = lambda _: None

    review: Review | None = None
    # Whether the same command has just made a whole dry run.
    follows_dry_run: bool = False
    # In a preflight, the run that it is made for.
    real: Context | None = None
    # By step, the identities of the accounts and states that it has met.
    met: dict[str, dict[str, str]] = field(default_factory=dict)
    # The names of those that did not exist when a step met them.
    met_missing: set[str] = field(default_factory=set)

    # How many steps, other than edits, have made changes in this command.
    actions_made: int = 0
    # Outside a real run: the first step whose changes or pause were passed over, and the first such edit.
    withheld: str = ""
    unmade_edit: str = ""
    # In a dry run that goes on after a blocker: the first step that had one.
    blocked: str = ""

    # The steps met so far that only the checkpoint keeps from acting a second time.
    acting_without_looking: set[str] = field(default_factory=set)

    # By batch: the state write that edit steps have called for, and the last step that did.
    follow_ups: dict[str, tuple[str, StateWriter]] = field(default_factory=dict)
    # Warnings that hold for this command alone, and so are not kept in the checkpoint.
    remarks: list[str] = field(default_factory=list)
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def record(self) -> StepRecord:
        return self.journal.checkpoint.steps[self.step_id]

    def shared(self, key: Hashable, make: Callable[[], Shared]) -> Shared:
        """One object for all the steps that ask with this key."""
        if key not in self._shared:
            self._shared[key] = make()
        return cast(Shared, self._shared[key])

    def follow_up(self, writer: StateWriter, first: bool = False) -> None:
        entry = {writer.batch_key(): (self.step_id, writer)}
        self.follow_ups = entry | self.follow_ups | entry if first else self.follow_ups | entry

    def record_undo(self, undo: Mapping[str, Any]) -> None:
        """Add to the step's undo record. A later attempt sees a half-changed world, so it never overwrites."""
        kept = self.record.undo
        for name, value in self.secrets.redact_declared(undo).items():
            if isinstance(kept.setdefault(name, value), list) and isinstance(value, list):
                kept[name] = [*kept[name], *(item for item in value if item not in kept[name])]
        self.journal.save()

    def remember(self, facts: Mapping[str, Any]) -> None:
        """Keep facts for a fresh clone, in the manifest. Until that is written, the checkpoint has them."""
        self.record.facts = self.secrets.redact_declared(facts)
        self.editor.remember(self.step_id, self.record.facts)

    def require_edits_kept(self) -> None:
        """A CI job's files go with it, so nothing may build on edits that are only there."""
        if self.mode != "run" or not self.checkout.is_ci():
            return
        # Working out the stage takes a look at each of its steps.
        stage = self.stage() if self.editor.edited() else []
        if files := {*self.editor.edited_by(stage), *self.editor.written()}:
            self.checkout.require_merged(Run(self), sorted(files))

    def mended(self, what: str) -> None:
        self.progress(what)
        self.remarks.append(f"After an earlier crash: {what}.")
        self.journal.note("mended", self.step_id, self.secrets.redact(what))
        self.journal.save()
        fault_point("mended")

    def stopping(self, program: str) -> None:
        """Save first: a cancelled CI job has only seconds, and the program may take longer."""
        if self.mode == "run" and self.journal.checkpoint.status == "running":
            self.journal.checkpoint.status = "interrupted"
            with suppress(MigratorError):
                self.journal.save()
        self.progress(f"waiting for {program} to stop cleanly. Interrupt again to leave it to that by itself")

    def seconds_left(self) -> float | None:
        return None if self.deadline is None else max(0.0, self.deadline - time.monotonic())


class Run:
    """The run that a step is part of."""

    def __init__(self, context: Context) -> None:
        self._context = context

    @property
    def folder(self) -> Path:
        """The playbook's folder."""
        return self._context.program.folder

    @property
    def environment(self) -> str | None:
        return self._context.program.environment

    @property
    def dry(self) -> bool:
        return self._context.mode == "plan"

    @property
    def interrupted(self) -> bool:
        """Whether an earlier `apply` of this step was cut off, and so may have done part of its work."""
        return self._context.interrupted

    def progress(self, message: str) -> None:
        self._context.progress(message)

    def sleep(self, seconds: float) -> None:
        """Sleep, and fail the step if its `timeout` comes first."""
        left = self._context.seconds_left()
        time.sleep(seconds if left is None else min(seconds, left))
        if left is not None and left < seconds:
            raise StepFailed("the step timed out", "Raise its `timeout`, or run the same command again.")
