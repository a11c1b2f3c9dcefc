"""A move is undone as it was made: the current state goes back first, and then the code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from migrator._engine.context import Run
from migrator._engine.manifest import EditRecord
from migrator._engine.observations import FileEdit, Observation
from migrator._engine.rollback.plan import RollbackPlan
from migrator._engine.rollback.steps import RevertFiles, RollbackStep
from migrator._handovers.backend.config import BackendConfig
from migrator._handovers.backend.edit import MERGE_AT_ONCE, BackendReconfigure
from migrator._handovers.backend.move import BackendMove
from migrator._owners.terraform.inputs import TerraformRoot
from migrator._owners.terraform.root import Root


class _MoveBack(RollbackStep, BackendMove):
    """`to` is the old backend."""

    new: BackendConfig
    record: dict[str, Any] = Field(exclude=True)

    def _ends(self, run: Run, root: Root) -> tuple[BackendConfig, BackendConfig]:
        return self.new, self.to

    def _earlier(self) -> Mapping[str, Any]:
        return self.record


class _RevertCode(RevertFiles):
    def _answer(self, run: Run, edits: Sequence[FileEdit], warnings: list[str]) -> Observation:
        return super()._answer(run, edits, warnings + [MERGE_AT_ONCE] * bool(edits))


@dataclass
class _Return:
    terraform: TerraformRoot
    edits: list[EditRecord] = field(default_factory=list)
    move: _MoveBack | None = None

    def finish(self, way: RollbackPlan) -> None:
        if not self.move:
            way.refuse("the code cannot go back while the state stays where it is")
            return
        way.add("Move the current state back, and fence the new place", self.move)
        if self.edits:
            way.add(
                "Put the old backend back into the code",
                _RevertCode(edits=self.edits, keep=list(way.options.keep)),
                recheck=True,
            )
            way.add(
                "Point this checkout at it", BackendReconfigure(terraform=self.terraform, to=self.move.to), recheck=True
            )


def _batch(way: RollbackPlan, root: TerraformRoot) -> _Return:
    return way.batch(("backend", root.dir), lambda: _Return(root))


def undo_edit(way: RollbackPlan, root: TerraformRoot) -> None:
    if way.edits:
        _batch(way, root).edits += way.edits


def undo_move(way: RollbackPlan, step: BackendMove) -> None:
    if way.record.undo:
        old = step.source or BackendConfig.model_validate(way.record.facts["from"])
        _batch(way, step.terraform).move = _MoveBack(
            terraform=step.terraform,
            to=old,
            new=step.to,
            record=way.record.undo,
            workspace_var_files=step.workspace_var_files,
        )
