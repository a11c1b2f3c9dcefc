"""Letting go of resources without destroying them: edits to a stack's state."""

from dataclasses import dataclass
from typing import ClassVar

from pydantic import Field

from migrator._owners.pulumi.inputs import Resources
from migrator._owners.pulumi.state import State, label_of
from migrator._owners.pulumi.steps.base import PulumiStep, held, require_releasable
from migrator.sdk import (
    Blocked,
    Change,
    Deferred,
    Done,
    Needed,
    Observation,
    PausedError,
    Reach,
    RollbackPlan,
    Run,
    StateWriter,
)


@dataclass(frozen=True, kw_only=True)
class StateToWrite(Needed):
    before: State
    after: State


class StateEdit(PulumiStep, StateWriter):
    outputs: ClassVar = {}
    reach = Reach.STATE

    resources: Resources = Field(
        description="Names or URNs; or a map of them to the ids that they must have. A URN need not be in the state."
    )

    def batch_key(self) -> str:
        return self.pulumi._key()

    def apply(self, run: Run, needed: Needed) -> None:
        assert isinstance(needed, StateToWrite)
        self._stack(run).write(needed.before, needed.after)


class PulumiRetain(StateEdit):
    """Mark resources `retainOnDelete` in the state, so that dropping them from the program does not delete them.

    An `up` of a program that declares them without that option clears the mark. Give this step `recheck: true`.
    """

    uses = "pulumi.retain"
    in_preflight: ClassVar[bool] = True

    put_back: bool = Field(
        default=False,
        description="Also restore, from this run's backups, those URNs that have left the state, until a later "
        "`pulumi.release`. An older program then finds them, and makes no second ones.",
    )

    def observe(self, run: Run) -> Observation:
        stack = self._stack(run)
        before = after = stack.state()
        released = [each for each in run.later_records().values() if each.uses == PulumiRelease.uses]
        gone = {urn for record in released for urn in record.undo.get("released", [])}
        resources = held(stack, self.resources, gone | set(run.record.undo.get("marked", [])))
        holding = self.put_back and not any(record.finished and not record.undo for record in released[:1])
        if holding and stack.unsettled_by:
            at_most = [_change("put back", urn) for urn in self.resources if urn not in gone]
            return Deferred(f'it depends on what happens at "{stack.unsettled_by}"', at_most)
        absent = [urn for urn in self.resources if holding and urn not in gone and not before.knows(urn)]
        for backup in reversed(stack.backups() if absent else []):
            kept = [each.urn for each in backup.resources.values() if each.urn in absent and not after.knows(each.urn)]
            after = after.with_back(
                backup, [urn for urn in kept if self.resources[urn] in ("", backup.resources[urn].id)]
            )
        restored = [urn for urn in absent if after.knows(urn)]
        if len(restored) < len(absent) and run.first_unapplied:
            return Deferred(f'it depends on "{run.first_unapplied}"', [_change("put back", urn) for urn in absent])
        marked = [each.urn for each in resources if not each.is_retained]
        if not (marked or restored):
            return Done(f"{stack.label} would delete none of them")
        stack.require_idle()
        if not stack.state().is_same(before):
            return self.observe(run)
        changes = [_change("retain", urn) for urn in marked] + [_change("put back", urn) for urn in restored]
        undo = {"marked": marked, "restored": restored}
        return StateToWrite(changes, undo, before=before, after=after.retaining({*marked, *restored}))

    def plan_rollback(self, rollback: RollbackPlan) -> None:
        from migrator._owners.pulumi.rollback import undo_marks

        undo_marks(rollback, self.pulumi)

    def is_incidental(self, change: Change) -> bool:
        """Any colleague's `up` can clear the mark, which only protects."""
        return change.action == "retain"


class PulumiRelease(StateEdit):
    """Take resources out of the state in one edit, after a backup, and leave them running. What depends on them stays.

    It blocks while the program declares them, since the next `up` would make second ones. In a git repository it
    pauses until the program is the same on the default branch.
    """

    uses = "pulumi.release"

    def observe(self, run: Run) -> Observation:
        stack = self._stack(run)
        resources = held(stack, self.resources, run.record.undo.get("released", []))
        urns = [each.urn for each in resources]
        if stack.unsettled_by and (urns or run.first_unapplied):
            at_most = [_change("release", urn) for urn in urns or self.resources]
            return Deferred(f'it depends on what happens at "{stack.unsettled_by}"', at_most)
        if not urns:
            return Done(f"the state of {stack.label} holds none of them")
        stack.require_idle()
        require_releasable(stack, resources)
        if declared := [label_of(each.urn) for each in stack.preview().steps if each.is_declared and each.urn in urns]:
            return Blocked(
                f"the program of {stack.label} still declares what is to be released",
                "Drop those from the program first. `pulumi.retain` makes that safe.",
                declared,
            )
        branch, unmerged = stack.unmerged()
        if unmerged and not stack.supposes_merge():
            raise PausedError(
                f"nothing is released from {stack.label} until its program is the same on {branch}",
                "Merge these files, pull, and run the same command again.",
                details=unmerged,
            )
        before, changes = stack.state(), [_change("release", urn) for urn in urns]
        return StateToWrite(changes, {"released": urns}, before=before, after=before.without(urns))

    def plan_rollback(self, rollback: RollbackPlan) -> None:
        from migrator._owners.pulumi.rollback import take_back

        take_back(rollback, self.pulumi, rollback.record.undo.get("released", []))


def _change(action: str, name: str) -> Change:
    return Change(action, label_of(name) if name.startswith("urn:") else name, Reach.STATE)
