"""What steps use to say how they are undone. They are asked from the last to the first."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar, cast

from migrator._engine.checkpoint import StepRecord
from migrator._engine.context import Context
from migrator._engine.manifest import EditRecord
from migrator._engine.program import UNDO, Results, Task
from migrator._engine.rollback.steps import CallUndo, RevertFiles
from migrator._engine.step import Step


@dataclass(frozen=True)
class RollbackOptions:
    """What the person has agreed to."""

    # Steps and files that stay as they are.
    keep: Sequence[str] = ()
    accept_conflict: bool = False


class Batch(Protocol):
    """What several steps in a row ask of one tool, which is done for all of them at once."""

    def finish(self, way: "RollbackPlan") -> None: ...


SomeBatch = TypeVar("SomeBatch", bound=Batch)


class RollbackPlan:
    def __init__(self, context: Context, options: RollbackOptions) -> None:
        self.program = context.program
        self.editor = context.editor
        self.options = options
        self.tasks: list[Task] = []
        self.refusals: list[str] = []
        # The step that is being asked.
        self.step_id = ""
        self.record = StepRecord(name="", uses="")
        self.last: dict[Hashable, tuple[str, Step]] = {}
        # The environments with which this one shares edits that are taken back.
        self.sharers: set[str] = set()
        self._added = Counter[str]()
        self._open: tuple[Hashable, Batch, str] | None = None

    @property
    def edits(self) -> list[EditRecord]:
        """The step's file edits for this environment, newest first."""
        return self.edits_with(lambda _: False)

    def edits_with(self, is_shared: Callable[[EditRecord], bool]) -> list[EditRecord]:
        """With those that it has made for another environment, and that serve this one too."""
        edits = [EditRecord(step=self.step_id, **each) for each in reversed(self.record.undo.get("files", []))]
        return [each for each in edits if each.environment == (self.program.environment or "") or is_shared(each)]

    def add(self, name: str, step: Step, within: Hashable = None, **terms: Any) -> str:
        """Add a step, and return its id. It ends the open batch, unless it is `within` that."""
        undone = sorted({each.step for each in step.edits}) if isinstance(step, RevertFiles) else []
        identity = " ".join([type(step).__name__, *undone])
        return self.add_later(name, type(step), lambda _: step, within, identity=identity, **terms)

    def add_later(
        self, name: str, kind: type[Step], build: Callable[[Results], Step], within: Hashable = None, **terms: Any
    ) -> str:
        """Add a step whose inputs come from earlier steps of the rollback."""
        self.flush(unless=within)
        base = UNDO + self.step_id
        self._added[base] += 1
        step_id = base if self._added[base] == 1 else f"{base}#{self._added[base]}"
        terms.setdefault("identity", kind.__name__)
        self.tasks.append(Task(step_id, name, kind.uses or "undo", kind, build, **terms))
        return step_id

    def batch(self, key: Hashable, make: Callable[[], SomeBatch]) -> SomeBatch:
        self.flush(unless=key)
        self._open = (key, self._open[1] if self._open else make(), self.step_id)
        return cast(SomeBatch, self._open[1])

    def flush(self, unless: Hashable = None) -> None:
        if self._open and self._open[0] != unless:
            (_, batch, owner), self._open, asked = self._open, None, self.step_id
            self.step_id = owner
            batch.finish(self)
            self.step_id = asked

    def call_undo(self, step: Step) -> None:
        self.add(f"Undo: {self.record.name}", CallUndo(step=step, record=self.record.undo, furthest=self.record.reach))

    def revert_files(self, within: Hashable = None) -> None:
        if self.edits:
            self.add(
                f"Undo: {self.record.name}",
                RevertFiles(edits=self.edits, keep=list(self.options.keep)),
                within,
                recheck=True,
            )

    def refuse(self, why: str) -> None:
        self.refusals.append(f"{self.step_id}: {why}")
