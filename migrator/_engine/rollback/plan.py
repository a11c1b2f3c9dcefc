"""Collects the tasks of a rollback."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from copy import deepcopy
from typing import Any, cast

from migrator._engine.program import UNDO, NotKnownYet, Results, Task
from migrator._engine.records import StepRecord
from migrator._engine.rollback.steps import AwaitEnvironments, CallUndo, RevertFiles
from migrator._engine.run import Run
from migrator._engine.step import EarlierOutputs, RollbackBatch, RollbackOptions, RollbackPlan, SomeBatch, Step


class Planner(RollbackPlan):
    record: StepRecord

    def __init__(self, run: Run, options: RollbackOptions) -> None:
        self.run = run
        self.options = options
        self.tasks: list[Task] = []
        self.refusals: list[str] = []
        self.last: dict[Hashable, tuple[str, Step]] = {}
        # The environments with which this one shares edits that are reverted.
        self.sharers: set[str] = set()
        self._added = Counter[str]()
        self._open: tuple[Hashable, RollbackBatch, str] | None = None

    def add(self, name: str, step: Step, within: Hashable = None, recheck: bool = False) -> str:
        undone = sorted({each.step for each in step.edits}) if isinstance(step, RevertFiles) else []
        return self._add(name, type(step), undone, within, build=lambda _: step, recheck=recheck)

    def add_from(
        self,
        source: str,
        name: str,
        kind: type[Step],
        inputs: Callable[[EarlierOutputs], Mapping[str, Any]],
        when: Callable[[EarlierOutputs], bool],
    ) -> None:
        def outputs(results: Results) -> EarlierOutputs:
            if source not in results or results[source].state == "partial":
                raise NotKnownYet(source)
            return results[source].values

        self._add(name, kind, [], None, build=lambda e: kind(**inputs(outputs(e))), enabled=lambda e: when(outputs(e)))

    def add_last(self, key: Hashable, name: str, step: Step) -> None:
        self.last[key] = (name, step)

    def _add(self, name: str, kind: type[Step], undone: list[str], within: Hashable, **terms: Any) -> str:
        self.flush(unless=within)
        base = UNDO + self.step_id
        self._added[base] += 1
        step_id = base if self._added[base] == 1 else f"{base}#{self._added[base]}"
        identity = " ".join([vars(kind).get("stored_as") or kind.__name__, *undone])
        self.tasks.append(Task(step_id, name, kind.uses or "undo", kind=kind, identity=identity, **terms))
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
        kind = type(step).undo_type
        # A copy, since `undo` may change it and then fail.
        record = self.record.undo_record(kind) if kind else deepcopy(self.record.undo)
        self.add(f"Undo: {self.record.name}", CallUndo(step=step, record=record, furthest=self.record.reach))

    def revert_files(self, within: Hashable = None) -> None:
        if edits := self.edits():
            revert = RevertFiles(edits=edits, keep=list(self.options.keep))
            self.add(f"Undo: {self.record.name}", revert, within, recheck=True)

    def add_barrier(self, point: str, others: list[str], subject: str, steps: list[str]) -> None:
        self.sharers.update(others)
        barrier = AwaitEnvironments(point=point, others=others, subject=subject, steps=steps)
        self.add("Wait for the environments that share the code", barrier)

    def refuse(self, why: str) -> None:
        self.refusals.append(f"{self.step_id}: {why}")
