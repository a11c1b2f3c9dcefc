"""A Pulumi stack, as an owner."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from migrator._files import relative
from migrator._owners.pulumi import gate, state
from migrator._owners.pulumi.inputs import PulumiStack
from migrator._owners.pulumi.stack import Stack, open_stack
from migrator._owners.pulumi.steps.release import PulumiRelease, PulumiRetain
from migrator._system.aws import Arn
from migrator.sdk import Change, Claim, Owner, Resource, Run, Step, Use


class PulumiOwner(Owner):
    """It adopts nothing, since programs are never edited."""

    tool = "Pulumi"

    pulumi: PulumiStack

    @classmethod
    def discover(cls, files: Sequence[Path]) -> list[Path]:
        return sorted({path.parent for path in files if re.fullmatch(r"Pulumi\.(ya?ml|json)", path.name)})

    @classmethod
    def at(cls, run: Run, path: Path) -> list[Self]:
        # A project is asked for its stacks without naming one.
        names = Stack(run, PulumiStack(dir=path, stack="any")).pulumi().stacks()
        return [cls(pulumi=PulumiStack(dir=path, stack=name)) for name in names]

    def label(self, run: Run) -> str:
        return f"{relative(self.pulumi.dir, run.folder)}:{self.pulumi.stack}"

    def claims(self, run: Run) -> list[Claim]:
        resources = open_stack(run, self.pulumi).state().resources.values()
        return [_claim(each) for each in resources if each.id and not each.type.startswith("pulumi:")]

    def pending(self, run: Run) -> list[Change]:
        stack = open_stack(run, self.pulumi)
        stack.require_idle()
        return [*map(gate.as_change, gate.unexpected_changes(stack.preview().changes, []))]

    def release(self, resources: Sequence[Resource]) -> list[Step | Use]:
        """The second step blocks until a person has dropped them from the program, which the first makes safe."""
        ids = {each.address: each.id for each in resources}
        retain = PulumiRetain(pulumi=self.pulumi, resources=ids)
        return [Use(retain, recheck=True), PulumiRelease(pulumi=self.pulumi, resources=ids)]


def _claim(resource: state.Resource) -> Claim:
    def plain(name: str) -> str:
        return value if isinstance(value := resource.outputs.get(name), str) else ""

    urn, arn = resource.urn, text if Arn.parse(text := plain("arn") or resource.id) else ""
    label = state.label_of(urn)
    return Claim(urn, resource.type, resource.id, arn, region=plain("region"), label=label, attributes=resource.outputs)
