"""Says how Terraform's steps are undone: the code first, with blocks that carry the state back, and then the state."""

from dataclasses import dataclass, field

from migrator._engine.manifest import EditRecord
from migrator._engine.way_back import WayBack
from migrator._steps.terraform import gate
from migrator._steps.terraform.apply import TerraformApply
from migrator._steps.terraform.inputs import Expected, TerraformRoot
from migrator._steps.terraform.restoring import (
    DropBridge,
    JudgeRestored,
    RemoveFromState,
    RequireNothingLost,
    RestoreCode,
    RestoreState,
)
from migrator._tools.terraform.plan import PlannedChange
from migrator._words import listing

_OUTPUTS = [Expected(address="output.*", action="update"), Expected(address="output.*", action="delete")]


@dataclass
class _Restoration:
    terraform: TerraformRoot
    steps: list[str] = field(default_factory=list)
    edits: list[EditRecord] = field(default_factory=list)
    inverse: list[Expected] = field(default_factory=list)

    def finish(self, way: WayBack) -> None:
        root, inverse = self.terraform, self.inverse
        code = RestoreCode(terraform=root, edits=self.edits, inverse=inverse, keep=list(way.consent.keep))
        way.add(f"Take the edits of {listing(self.steps[::-1])} out of Terraform's code", code, recheck=True)
        if inverse:
            way.add("Forget what no `removed` block can name", RemoveFromState(terraform=root, inverse=inverse))
            way.add("Carry Terraform's state back", _restore_state(way, root, inverse, by_hand=False))
            way.add("Remove the blocks that carried it", DropBridge(terraform=root), recheck=True)
        _judge_at_the_end(way, root)


def undo_edit(way: WayBack, root: TerraformRoot) -> None:
    _require_nothing_lost(way, root)
    inverse = [Expected.model_validate(each) for each in way.record.facts.get("inverse", [])]
    if unnamed := [each.address for each in inverse if each.action == "import" and not each.source]:
        way.refuse(f"{unnamed[0]} cannot be imported again, since its id may be secret")
    elif way.edits or inverse:
        batch = way.batch(("terraform", root._state_key()), lambda: _Restoration(root))
        batch.steps.append(way.step_id)
        batch.edits += way.edits
        # The earliest step knows best what an address held.
        settled = {each.address for each in inverse if each.action in ("import", "forget")}
        batch.inverse = [
            each for each in batch.inverse if each.address not in settled or each.action == "move"
        ] + inverse


def undo_apply(way: WayBack, step: TerraformApply) -> None:
    """What edit steps called for is undone with them. The rest came from code that a person wrote."""
    root = step.terraform
    _require_nothing_lost(way, root)
    recorded = [
        PlannedChange(
            each["address"],
            each["action"],
            tuple(each.get("attributes", ())),
            each["source"],
            tuple(each.get("adds", ())),
            tuple(each.get("removes", ())),
        )
        for each in way.record.undo.get("changes", [])
    ]
    made = [change for change in recorded if any(gate.allows(each, change) for each in step.expect)]
    if final := [f"{each.action} {each.address}" for each in made if each.action in gate.FINAL_ACTIONS]:
        way.refuse(", ".join(final))
    elif made:
        way.add(f"Undo: {way.record.name}", _restore_state(way, root, [*map(_inverse, made)], by_hand=True))
        _judge_at_the_end(way, root)


def _require_nothing_lost(way: WayBack, root: TerraformRoot) -> None:
    if lost := way.record.doubts.get("creates"):
        way.add("Check that the state lacks nothing", RequireNothingLost(terraform=root, addresses=lost))


def _inverse(change: PlannedChange) -> Expected:
    if change.action == "update":
        rules = (list(change.removes), list(change.adds)) if change.adds or change.removes else (None, None)
        removes = rules[1] and [rule.replace("(new)", "sg-*") for rule in rules[1]]
        return Expected(
            address=change.address,
            action="update",
            attributes=list(change.attributes or ()),
            adds=rules[0],
            removes=removes,
        )
    if change.action == "move":
        return Expected(address=change.source, action="move", source=change.address)
    opposite = {"create": "delete", "import": "forget", "forget": "import"}[change.action]
    return Expected.model_validate({"address": change.address, "action": opposite})


def _restore_state(way: WayBack, root: TerraformRoot, inverse: list[Expected], by_hand: bool) -> RestoreState:
    leaving = root.model_copy(update={"unrelated": "leave"})
    return RestoreState(
        terraform=leaving, expect=[*inverse, *_OUTPUTS], by_hand=by_hand, accept=way.consent.accept_conflict
    )


def _judge_at_the_end(way: WayBack, root: TerraformRoot) -> None:
    step = JudgeRestored(terraform=root, accept=way.consent.accept_conflict)
    way.last["terraform", root._state_key()] = ("See what Terraform's next apply would do", step)
