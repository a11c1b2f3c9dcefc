"""What the steps for a stack's canaries have in common."""

import time
from collections.abc import Callable, Collection, Mapping
from typing import ClassVar

from pydantic import Field

from migrator._owners.pulumi.canary.diagnosis import CANARY
from migrator._owners.pulumi.inputs import PulumiStack
from migrator._owners.pulumi.steps.base import PulumiStep, stack_region
from migrator._resources.synthetics import Canary, Synthetics
from migrator._system.aws import Arn
from migrator._words import listing
from migrator.sdk import AwsStep, Duration, LoadedPlaybook, Run

_LONGEST_POLL = 5


class CanaryStep(PulumiStep, AwsStep):
    outputs: ClassVar = {}

    wait: Duration = Field(default=300, exclude=True, description="How long a canary may take to finish a change.")

    def _synthetics(self, run: Run) -> Synthetics:
        region = self._known_region(run)
        roles = [
            Arn.parse(role)
            for each in self._stack(run).state().of_type(CANARY)
            if isinstance(role := each.inputs.get("executionRoleArn"), str)
        ]
        account = next((arn.account for arn in roles if arn), None)
        return Synthetics(self._connect(run, region, account), region or self.aws.region)

    def _known_region(self, run: Run) -> str | None:
        return stack_region(self._stack(run), CANARY)

    def _settled(self, run: Run, names: Collection[str], is_busy: Callable[[Canary], bool]) -> Mapping[str, Canary]:
        """The region's canaries, once none of these is busy or the time is up."""
        deadline, pause = time.monotonic() + (0 if run.dry else self.wait), 0.25
        while True:
            live = self._synthetics(run).canaries()
            busy = [name for name in names if name in live and is_busy(live[name])]
            if not busy or time.monotonic() >= deadline:
                return live
            run.progress(f"waiting for {listing(sorted(busy))}")
            run.sleep(pause := min(2 * pause, _LONGEST_POLL))


def canary_step_for(program: LoadedPlaybook, pulumi: PulumiStack) -> CanaryStep | None:
    """A step with the `aws` input of the playbook's first canary step on that stack."""
    for task in program.steps:
        named = task.peek(PulumiStep) if issubclass(task.kind, CanaryStep) else None
        if named and named.pulumi._key() == pulumi._key():
            return CanaryStep(pulumi=pulumi, aws=(task.peek(AwsStep) or AwsStep()).aws)
    return None
