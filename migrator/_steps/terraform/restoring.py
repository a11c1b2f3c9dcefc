"""The steps of a rollback that act on a Terraform state."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Field

from migrator._engine.context import Run
from migrator._engine.observations import Blocked, Deferred, Done, Needed, Observation
from migrator._engine.step import StateWriter
from migrator._engine.undoing import Reversing
from migrator._errors import ConflictAhead, PausedError
from migrator._report.model import Change, Reach
from migrator._steps.terraform import gate
from migrator._steps.terraform.apply import TerraformApply
from migrator._steps.terraform.base import ExclusiveStep, TerraformStep
from migrator._steps.terraform.bridge import BRIDGE_FILES
from migrator._steps.terraform.inputs import Expected
from migrator._steps.terraform.inverses import import_id
from migrator._steps.terraform.merge import awaited_merge
from migrator._steps.terraform.root import Root
from migrator._tools.ecs import family_of
from migrator._tools.terraform.cli import Plan
from migrator._tools.terraform.plan import PlannedChange
from migrator._tools.terraform.state import Instance
from migrator._words import listing


class StateStep(Reversing, ExclusiveStep, StateWriter):
    reach = Reach.STATE

    def _batch(self) -> str:
        return self.terraform._state_key()


class RemoveFromState(StateStep):
    """No `removed` block can stand beside the resource's own, or name one instance."""

    inverse: list[Expected]

    def observe(self, run: Run) -> Observation:
        root = self._root(run)
        for each in self.inverse:
            held = self._held(root, each) if each.action == "import" else None
            if held and not _is_same(held, each.source or ""):
                return Blocked(
                    f"{each.address} now holds another object than the one that the run forgot",
                    "Move that one to another address first, with a `moved` block.",
                )
        if not (addresses := self._addresses(root)):
            return Done("nothing needs that")
        if (merge := awaited_merge(run, root)) and not run.dry:
            raise merge
        return Needed([Change("forget", address, Reach.STATE) for address in addresses])

    def apply(self, run: Run, needed: Needed) -> None:
        self._root(run).write(lambda terraform: terraform.remove_from_state([each.target for each in needed.changes]))

    def _held(self, root: Root, inverse: Expected) -> Instance | None:
        """At its address, or at the one from which it is yet to be moved back."""
        moves = [each.source for each in self.inverse if (each.action, each.address) == ("move", inverse.address)]
        places = [inverse.address, *(moves if inverse.action == "import" else [])]
        return next(filter(None, (root.state().instances.get(place or "") for place in places)), None)

    def _addresses(self, root: Root) -> list[str]:
        module, held = root.module(), [(each, self._held(root, each)) for each in self.inverse]
        return [
            instance.address
            for each, instance in held
            if instance
            and (
                (each.action == "forget" and not module.blocks_naming("removed", "from", each.address))
                or (each.action == "import" and import_id(instance) != each.source)
            )
        ]


def _is_same(held: Instance, source: str) -> bool:
    # With `track_latest`, the state has followed deploys to a later revision of the same family.
    if held.type == "aws_ecs_task_definition":
        return family_of(import_id(held)) == family_of(source)
    return import_id(held) == source


class RestoreState(TerraformApply):
    reach = Reach.STATE

    # Whether it is for a person to restore the code.
    by_hand: bool
    accept: bool = Field(exclude=True)

    def _own_expectations(self, root: Root) -> list[Expected]:
        """What the state has already is no longer this step's, whatever the plan says of its block."""
        state = root.state()

        def is_made(each: Expected) -> bool:
            if each.action == "move":
                return each.address in state.instances and not state.within(each.source or "")
            if each.action == "import":
                return each.address in state.instances
            return each.action == "forget" and not state.within(each.address)

        return [each for each in self.expect if not is_made(each)]

    def _lacks_some(self, plan: Plan) -> bool:
        return False

    def _judge(self, run: Run, root: Root, plan: Plan, left: Sequence[PlannedChange]) -> list[str]:
        changes = [change for change in plan.changes if not change.is_output]
        unplanned = [
            each
            for each in self.expect
            if not each.address.startswith("output.") and not any(gate.allows(each, change) for change in changes)
        ]
        undone = [
            each
            for each in unplanned
            # What is to be imported may instead be on its way back from another address.
            if not (each.action == "import" and any(e.action == "move" and e.address == each.address for e in changes))
            and not _holds(root, each, self.by_hand and run._context.record.reach is Reach.NOTHING)
        ]
        if undone:
            raise PausedError(
                f"put the code of {root.label} back as it was, so that its plan takes these changes back",
                "Then run the same command again. To leave them, add `--keep` with the step's id in the playbook.",
                details=[f"{each.action:<8} {each.address}" for each in undone],
            )
        # The run's edits may be on the default branch, and be applied from there at any time.
        merge = None if plan.changes or run.dry else awaited_merge(run, root)
        if merge and not all(name.endswith(BRIDGE_FILES) for name in merge.details):
            raise merge
        # After a change to the cloud, a rehearsal can make no later plan.
        reaches_cloud = any(not change.is_state_only for change in changes)
        return _weigh(root, left, refuse=not self.accept) if reaches_cloud else []


def _holds(root: Root, inverse: Expected, updates_are_due: bool) -> bool:
    """Whether the state is already as this change would leave it. Of an update, it cannot say."""
    if inverse.action == "update":
        return not updates_are_due
    return bool(root.state().within(inverse.address)) == (inverse.action in ("import", "move")) or (
        inverse.action == "move" and not root.state().within(inverse.source or "")
    )


@dataclass(frozen=True, kw_only=True)
class _Settling(Needed):
    plan: Plan


class JudgeRestored(StateStep):
    """A rehearsal refuses a rollback that would end in a conflict. The real one, by now, can only warn."""

    accept: bool = Field(exclude=True)

    def observe(self, run: Run) -> Observation:
        root = self._root(run)
        if root.unsettled_by:
            return Deferred(f'its plan depends on what happens at "{root.unsettled_by}"', [])
        plan = root.plan()
        root.terraform().read_in_detail(plan)
        if warnings := _weigh(root, plan.changes, refuse=run.dry and not self.accept):
            return Done(f"the plan of {root.label} is not empty", warnings=warnings)
        if plan.changes and all(change.action == "update" for change in plan.changes):
            # Settings that live in the state alone, and that an import cannot read.
            return _Settling([*map(gate.as_change, plan.changes)], plan=plan)
        return Done(f"the plan of {root.label} changes nothing live")

    def apply(self, run: Run, needed: Needed) -> None:
        assert isinstance(needed, _Settling)
        self._root(run).apply(needed.plan)


class RequireNothingLost(Reversing, TerraformStep):
    reach = Reach.NOTHING

    addresses: list[str]

    def observe(self, run: Run) -> Observation:
        root = self._root(run)
        if lost := [address for address in self.addresses if address not in root.state().instances]:
            return Blocked(
                f"an apply in {root.label} was cut off, and may have created what the state lacks",
                "Let `migrate run` settle that step first, and then go back.",
                lost,
            )
        return Done("the state has all that the apply began")


def _weigh(root: Root, changes: Sequence[PlannedChange], refuse: bool) -> list[str]:
    harmful = [change for change in changes if not change.is_state_only]
    if harmful and refuse:
        raise ConflictAhead(
            f"after this rollback, the next apply in {root.label} would change what is live",
            "To go back all the same, add `--accept-conflict`: the rollback makes none of these changes. Then, before "
            "anyone applies, put the live values into the code, delete a block that would create a second resource, "
            "and ignore what an import cannot read.",
            details=gate.described(harmful),
        )
    names = listing(f"{change.action} {change.address}" for change in harmful)
    return [f"Do not apply {root.label} until its code says what is live. It would {names}."] if harmful else []
