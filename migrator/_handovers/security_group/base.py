"""What the steps that follow the survey have in common."""

from pydantic import Field

from migrator._handovers.security_group.handover import Handover
from migrator._owners.terraform.root import Root
from migrator._resources.ec2 import Ec2
from migrator.sdk import AwsStep, Run, Step


class HandoverStep(Step):
    handover: Handover = Field(description="The output of `security_group.survey`.")

    def _ids_in_terraform(self, root: Root) -> dict[str, str]:
        """For each group's id, the id at its address, if the state has it yet."""
        held = {group.id: root.state().instances.get(group.address) for group in self.handover.groups}
        return {old: instance.attributes["id"] for old, instance in held.items() if instance}


class LiveHandoverStep(HandoverStep, AwsStep):
    def _ec2(self, run: Run) -> Ec2:
        return Ec2(self._connect(run, self.handover.region, self.handover.account), self.handover.region)

    def _known_region(self, run: Run) -> str | None:
        return self.handover.region
