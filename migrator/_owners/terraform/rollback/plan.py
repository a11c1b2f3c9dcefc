"""Says how Terraform's steps are undone: the code first, with blocks that carry the state back, and then the state."""

from dataclasses import dataclass, field
from itertools import groupby

from migrator._files import relative
from migrator._owners.terraform import gate
from migrator._owners.terraform.inputs import Expected, TerraformRoot
from migrator._owners.terraform.plan import NEW_GROUP, PlannedChange
from migrator._owners.terraform.records import ApplyUndo, PendingApply
from migrator._owners.terraform.rollback.changes import is_in_a_module, recorded_rollback
from migrator._owners.terraform.rollback.code import RemoveRollbackBlocks, RollBackCode
from migrator._owners.terraform.rollback.state import (
    DiffAfterRollback,
    RemoveFromState,
    RequireNothingLost,
    RollBackState,
)
from migrator._owners.terraform.rollback.state_entries import RollBackEntries
from migrator._owners.terraform.shared_root import is_shared_edit, sharers
from migrator._owners.terraform.steps.gated_apply import GatedApply
from migrator._words import listing
from migrator.sdk import EditRecord, RollbackPlan

_OUTPUTS = [Expected(address="output.*", action="update"), Expected(address="output.*", action="delete")]


@dataclass
class _RootRollback:
    terraform: TerraformRoot
    # The other environments that the root serves, and the name by which all know these steps.
    others: list[str]
    point: str
    steps: list[str] = field(default_factory=list)
    edits: list[EditRecord] = field(default_factory=list)
    inverse: list[Expected] = field(default_factory=list)
    elsewhere: dict[str, list[Expected]] = field(default_factory=dict)

    def finish(self, rollback: RollbackPlan) -> None:
        root, inverse, steps = self.terraform, self.inverse, self.steps[::-1]
        if self.others:
            subject = relative(root.dir, rollback.run.folder)
            rollback.add_barrier(self.point, self.others, subject, steps)
        code = RollBackCode(
            terraform=root,
            edits=self.edits,
            inverse=inverse,
            keep=list(rollback.options.keep),
            edited_by=steps[0],
            elsewhere=self.elsewhere,
            accept=rollback.options.accept_conflict,
        )
        rollback.add(f"Take the edits of {listing(steps)} out of Terraform's code", code, recheck=True)
        if any(each.action == "import" or (each.action == "move" and is_in_a_module(each)) for each in inverse):
            rollback.add(
                "Restore forgotten resources from the backup", RollBackEntries(terraform=root, inverse=inverse)
            )
        if inverse or self.others:
            rollback.add("Forget what no `removed` block can name", RemoveFromState(terraform=root, inverse=inverse))
            rollback.add("Carry Terraform's state back", _roll_back_state(rollback, root, inverse, by_hand=False))
            dropping = RemoveRollbackBlocks(terraform=root, point=f"after {self.point}", others=self.others)
            rollback.add("Remove the blocks that carried it", dropping, recheck=True)
        _diff_at_the_end(rollback, root)


def undo_edit(rollback: RollbackPlan, root: TerraformRoot, edit_steps: type) -> None:
    """`edit_steps` is the class of all that are rolled back in this way."""
    _require_nothing_lost(rollback, root)
    sharing = sharers(rollback.run.playbook, rollback.step_id, root.dir)
    others, inverse = list(sharing), recorded_rollback(rollback.record.facts)
    edits = rollback.edits(lambda edit: bool(sharing) and is_shared_edit(edit, rollback.run.folder, root, sharing))
    if edits or inverse:
        # Without edits, there is nothing that this environment's rollback could do to another.
        others = others if edits else []
        point = f"{_first_of_its_row(rollback, edit_steps)} in {root.dir.name}" if others else ""
        batch = rollback.batch(("terraform", root._state_key(), point), lambda: _RootRollback(root, others, point))
        batch.steps.append(rollback.step_id)
        batch.edits += edits
        for name, facts in rollback.run.manifest.recall_by_environment(rollback.step_id).items():
            if name in others:
                theirs = recorded_rollback(facts)
                batch.elsewhere[name] = _joined(batch.elsewhere.get(name, []), theirs)
                # A move needs no id, and may have been made here before this environment's step could see it.
                own = {(each.address, each.source) for each in inverse if each.action == "move"}
                moves = [each for each in theirs if each.action == "move"]
                inverse += [each for each in moves if (each.address, each.source) not in own]
        batch.inverse = _joined(batch.inverse, inverse)


def _joined(later: list[Expected], earlier: list[Expected]) -> list[Expected]:
    """The earliest step knows best what an address held, and where that was."""
    origins = {each.source: each.address for each in earlier if each.action == "move"}
    later = [
        each.model_copy(update={"address": origins[each.address]})
        if each.action in ("import", "update") and each.address in origins
        else each
        for each in later
    ]
    settled = {each.address for each in earlier if each.action in ("import", "forget")}
    return [each for each in later if each.address not in settled or each.action == "move"] + earlier


def _first_of_its_row(rollback: RollbackPlan, kind: type) -> str:
    """Environments must wait at the same barriers, however far each has run, so these come from the playbook."""
    rows = groupby(rollback.run.playbook.steps, lambda task: issubclass(task.kind, kind))
    return next(ids[0] for _, row in rows if rollback.step_id in (ids := [task.id for task in row]))


def undo_apply(rollback: RollbackPlan, step: GatedApply) -> None:
    """What edit steps called for is undone with them. The rest came from code that a person wrote."""
    root = step.terraform
    _require_nothing_lost(rollback, root)
    recorded = [PlannedChange(**dict(each)) for each in rollback.record.undo_record(ApplyUndo).changes]
    # An import's id is not on record.
    written = [each.model_copy(update={"source": None}) if each.action == "import" else each for each in step.expect]
    made = [*filter(gate.Expectations(gate.as_meant(written, {each.address for each in recorded})).allow, recorded)]
    if final := [f"{each.action} {each.address}" for each in made if each.action in gate.FINAL_ACTIONS]:
        rollback.refuse(", ".join(final))
    elif made:
        rollback.add(
            f"Undo: {rollback.record.name}", _roll_back_state(rollback, root, [*map(_opposite, made)], by_hand=True)
        )
        _diff_at_the_end(rollback, root)


def _require_nothing_lost(rollback: RollbackPlan, root: TerraformRoot) -> None:
    if (pending := rollback.record.pending(PendingApply)) and (lost := pending.creates):
        rollback.add("Check that the state lacks nothing", RequireNothingLost(terraform=root, addresses=lost))


def _opposite(change: PlannedChange) -> Expected:
    if change.action == "update":
        adds = removes = None
        if change.adds or change.removes:
            adds, removes = list(change.removes), [rule.replace(NEW_GROUP, "sg-*") for rule in change.adds]
        attributes = list(change.attributes or ())
        return Expected(address=change.address, action="update", attributes=attributes, adds=adds, removes=removes)
    if change.action == "move":
        return Expected(address=change.source, action="move", source=change.address)
    action = {"create": "delete", "import": "forget", "forget": "import"}[change.action]
    return Expected.model_validate({"address": change.address, "action": action})


def _roll_back_state(
    rollback: RollbackPlan, root: TerraformRoot, inverse: list[Expected], by_hand: bool
) -> RollBackState:
    leaving = root.model_copy(update={"unrelated": "leave"})
    return RollBackState(
        terraform=leaving, expect=[*inverse, *_OUTPUTS], by_hand=by_hand, accept=rollback.options.accept_conflict
    )


def _diff_at_the_end(rollback: RollbackPlan, root: TerraformRoot) -> None:
    step = DiffAfterRollback(terraform=root, accept=rollback.options.accept_conflict)
    rollback.add_last(("terraform", root._state_key()), "See what Terraform's next apply would do", step)
