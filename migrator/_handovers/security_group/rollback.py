"""How a group that was made to replace another is taken away again."""

from collections.abc import Iterator
from contextlib import contextmanager

from migrator._handovers.security_group.handover import HandoverStep, LiveHandoverStep, translated
from migrator._handovers.security_group.retire import SecurityGroupDelete, SecurityGroupWaitUnused
from migrator._owners.terraform.inputs import TerraformRoot
from migrator._owners.terraform.steps.base import TerraformStep
from migrator._words import listing
from migrator.sdk import Done, Observation, Reach, RollbackPlan, RollbackStep, Run


@contextmanager
def retiring_new_groups(rollback: RollbackPlan, terraform: TerraformRoot, step: LiveHandoverStep) -> Iterator[None]:
    """Around the steps that revert the code. That lacks the old group's rules too, so Terraform cannot do this."""
    found = rollback.add("Find the new group", _NewGroups(terraform=terraform, handover=step.handover))

    def add(name: str, kind: type[LiveHandoverStep]) -> None:
        rollback.add_from(
            found,
            name,
            kind,
            lambda new: {"handover": new["handover"], "aws": step.aws},
            lambda new: bool(new["handover"]["groups"]),
        )

    add("Wait until nothing uses the new group", SecurityGroupWaitUnused)
    yield
    add("Delete the new group and its rules", SecurityGroupDelete)


class _NewGroups(RollbackStep, TerraformStep, HandoverStep):
    """Gives the handover with the new groups in the place of the old, while the state still says which they are."""

    reach = Reach.NOTHING

    def observe(self, run: Run) -> Observation:
        ids, handover = self._ids_in_terraform(self._root(run)), self.handover
        groups = [each.model_copy(update={"id": ids[each.id]}) for each in handover.groups if each.id in ids]
        rules = [each.model_copy(update={"rule": translated(each.rule, ids)}) for each in handover.rules]
        swapped = handover.model_copy(update={"groups": groups, "rules": rules, "inline": []})
        return Done(listing(ids.values()) or "there is none", outputs={"handover": swapped.model_dump(mode="json")})
