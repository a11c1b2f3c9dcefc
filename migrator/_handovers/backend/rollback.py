"""A move is undone as it was made: the current state goes back first, and then the code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from migrator._handovers.backend.config import BackendConfig
from migrator._handovers.backend.edit import MERGE_AT_ONCE, BackendReconfigure
from migrator._handovers.backend.move import BackendMove
from migrator._owners.terraform.inputs import TerraformRoot
from migrator._owners.terraform.root import Root
from migrator.sdk import EditRecord, FileEdit, Observation, RevertFiles, RollbackPlan, RollbackStep, Run


class _MoveBack(RollbackStep, BackendMove):
    """`to` is the old backend."""

    new: BackendConfig
    record: dict[str, Any] = Field(exclude=True)

    def _ends(self, run: Run, root: Root) -> tuple[BackendConfig, BackendConfig]:
        return self.new, self.to

    def _earlier(self) -> Mapping[str, Any]:
        return self.record


class _RevertCode(RevertFiles):
    def answer(self, run: Run, edits: Sequence[FileEdit], warnings: list[str]) -> Observation:
        return super().answer(run, edits, warnings + [MERGE_AT_ONCE] * bool(edits))


@dataclass
class _Return:
    terraform: TerraformRoot
    edits: list[EditRecord] = field(default_factory=list)
    move: _MoveBack | None = None

    def finish(self, rollback: RollbackPlan) -> None:
        if not self.move:
            rollback.refuse("the code cannot go back while the state stays where it is")
            return
        rollback.add("Move the current state back, and fence the new place", self.move)
        if self.edits:
            rollback.add(
                "Put the old backend back into the code",
                _RevertCode(edits=self.edits, keep=list(rollback.options.keep)),
                recheck=True,
            )
            rollback.add(
                "Point this checkout at it", BackendReconfigure(terraform=self.terraform, to=self.move.to), recheck=True
            )


def _batch(rollback: RollbackPlan, root: TerraformRoot) -> _Return:
    return rollback.batch(("backend", root.dir), lambda: _Return(root))


def undo_edit(rollback: RollbackPlan, root: TerraformRoot) -> None:
    if rollback.edits():
        _batch(rollback, root).edits += rollback.edits()


def undo_move(rollback: RollbackPlan, step: BackendMove) -> None:
    if rollback.record.undo:
        old = step.source or BackendConfig.model_validate(rollback.record.facts["from"])
        _batch(rollback, step.terraform).move = _MoveBack(
            terraform=step.terraform,
            to=old,
            new=step.to,
            record=rollback.record.undo,
            workspace_var_files=step.workspace_var_files,
        )
