"""The gated update, and the targeted refresh."""

from typing import ClassVar

from pydantic import Field

from migrator._owners.pulumi.inputs import Resources
from migrator._owners.pulumi.rollback import plan_update_rollback
from migrator._owners.pulumi.state import label_of
from migrator._owners.pulumi.steps.base import PulumiStep, held
from migrator._owners.pulumi.steps.gated_update import GatedUpdate
from migrator.sdk import Change, Done, Needed, Observation, Reach, RollbackPlan, Run


class PulumiUp(GatedUpdate):
    """Preview, and update only if every change is expected. The state is backed up first, and nothing is refreshed.

    The update is held to the preview's saved plan. Where a `canary` step or `verify` names the same stack, a canary
    that it updates ends running, or not, as it was.
    """

    uses = "pulumi.up"

    def plan_rollback(self, rollback: RollbackPlan) -> None:
        plan_update_rollback(rollback, self.pulumi, self.expect, self._canary_step(rollback.run.playbook))


class PulumiRefresh(PulumiStep):
    """Refresh the named resources alone, which gets past any other whose refresh is broken."""

    uses = "pulumi.refresh"
    outputs: ClassVar = {}
    reach = Reach.STATE

    resources: Resources = Field(description="Names or URNs. A URN that is not in the state is passed over.")

    def observe(self, run: Run) -> Observation:
        stack = self._stack(run)
        stack.require_idle()
        if not (resources := held(stack, self.resources)):
            return Done(f"none of them is in the state of {stack.label}")
        stack.unsettle()
        return Needed([Change("refresh", label_of(each.urn), Reach.STATE) for each in resources])

    def apply(self, run: Run, needed: Needed) -> None:
        stack = self._stack(run)
        stack.back_up(stack.state())
        stack.refresh([each.urn for each in held(stack, self.resources)])

    def plan_rollback(self, rollback: RollbackPlan) -> None:
        """The state only says what is so."""
