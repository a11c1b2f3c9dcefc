"""What the survey finds, and the other steps work from. It is kept in the manifest, so it holds no secret."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from pydantic import Field

from migrator._owners.terraform.root import Root
from migrator._resources.ec2 import Ec2
from migrator._resources.rules import Rule
from migrator.sdk import AwsStep, Model, Run, Step

Style = Literal["inline", "standalone"]


class Tagged(Model):
    tags: dict[str, str] = {}
    # The keys of tags whose values may be secret.
    hidden_tags: list[str] = []


class Group(Tagged):
    # As the playbook names it.
    given: str
    id: str
    name: str
    description: str
    vpc: str
    address: str
    config_key: str = ""
    # For `replace`. It is a prefix if it ends in a hyphen.
    new_name: str = ""


class HeldRule(Tagged):
    rule: Rule
    # Empty for a rule that Pulumi holds and AWS lacks.
    id: str = ""
    by_hand: bool = False


class Handover(Model):
    strategy: Literal["adopt", "replace"]
    style: Style | None = None
    region: str
    account: str
    groups: list[Group]
    rules: list[HeldRule]
    # As `GROUP DIRECTION`: where other rules are live, and where Pulumi keeps a standalone one, with its name.
    shared: list[str] = []
    staying: dict[str, str] = {}
    # Where Terraform's own inline rules are, which only its code can take away for good.
    inline: list[str] = []
    add_default_tags: bool = False
    # By URN: the id of each resource that Pulumi gives up, and the inputs by which another uses a group.
    resources: dict[str, str] = {}
    users: dict[str, list[str]] = {}
    canaries: list[str] = []

    def _ids(self) -> list[str]:
        return [group.id for group in self.groups]

    def _config(self, new_ids: Mapping[str, str]) -> dict[str, str]:
        return {each.config_key: new_ids.get(each.id, each.id) for each in self.groups if each.config_key}

    def _successors(self) -> dict[str, str]:
        """What stands for each group in Terraform: its own id, or the address of the group that replaces it."""
        return {group.id: group.id if self.strategy == "adopt" else group.address for group in self.groups}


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


def side(rule: Rule) -> str:
    return f"{rule.group} {rule.direction}"


def translated(rule: Rule, groups: dict[str, str]) -> Rule:
    return replace(rule, group=groups.get(rule.group, rule.group), peer=groups.get(rule.peer, rule.peer))
