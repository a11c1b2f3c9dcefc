"""What the steps for a stack's canaries have in common."""

from collections.abc import Callable, Collection, Mapping
from typing import ClassVar

from pydantic import Field

from migrator._owners.pulumi.canary.diagnosis import CANARY, role_of
from migrator._owners.pulumi.inputs import PulumiStack
from migrator._owners.pulumi.steps.base import PulumiStep, stack_region
from migrator._resources.synthetics import Canary, Synthetics
from migrator._system.aws import Arn
from migrator._system.polling import poll
from migrator._words import listing
from migrator.sdk import AwsStep, Duration, LoadedPlaybook, Run

_LONGEST_POLL = 5


class CanaryStep(PulumiStep, AwsStep):
    outputs: ClassVar = {}

    wait: Duration = Field(default=300, exclude=True, description="How long a canary may take to finish a change.")

    def _synthetics(self, run: Run) -> Synthetics:
        region = self._known_region(run)
        roles = (Arn.parse(role_of(each.inputs)) for each in self._stack(run).state().of_type(CANARY))
        account = next((arn.account for arn in roles if arn), None)
        return Synthetics(self._connect(run, region, account), region or self.aws.region)

    def _known_region(self, run: Run) -> str | None:
        return stack_region(self._stack(run), CANARY)

    def _settled(
        self, run: Run, names: Collection[str], is_busy: Callable[[Canary], bool] = lambda each: each.is_under_way
    ) -> Mapping[str, Canary]:
        """The region's canaries, once none of these is busy or the time is up."""

        def busy(live: Mapping[str, Canary]) -> list[str]:
            return sorted(name for name in names if name in live and is_busy(live[name]))

        return poll(
            lambda: self._synthetics(run).canaries(),
            lambda live: not busy(live),
            interval=0.5,
            max_interval=_LONGEST_POLL,
            timeout=0 if run.dry else self.wait,
            on_wait=lambda live: run.progress(f"waiting for {listing(busy(live))}"),
            sleep=run.sleep,
        )


def canary_step_for(playbook: LoadedPlaybook, pulumi: PulumiStack) -> CanaryStep | None:
    """A step with the `aws` input of the playbook's first canary step on that stack."""
    for step in playbook.steps:
        named = step.peek(PulumiStep) if issubclass(step.kind, CanaryStep) else None
        if named and named.pulumi._key() == pulumi._key():
            return CanaryStep(pulumi=pulumi, aws=(step.peek(AwsStep) or AwsStep()).aws)
    return None
