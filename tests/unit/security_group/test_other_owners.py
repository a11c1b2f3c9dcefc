"""Rules of Pulumi's aws-native provider, and resources that list all of a group's rules. On plain data."""

import json

import pytest

from migrator._errors import Blockers
from migrator._handovers.security_group import in_pulumi, ownership
from migrator._handovers.security_group.handover import HeldRule
from migrator._handovers.security_group.in_terraform import Estate
from migrator._owners.pulumi.state import State
from migrator._owners.terraform.state import State as TerraformState
from migrator._resources.rules import Rule

EXCLUSIVE = "aws:ec2/vpcSecurityGroupRulesExclusive:VpcSecurityGroupRulesExclusive"
NATIVE = "aws-native:ec2:SecurityGroup"
SECRET = {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "ciphertext": "x"}
HTTPS = {"ipProtocol": "tcp", "fromPort": 443, "toPort": 443}
OPENED = Rule("sg-2", "ingress", "tcp", 443, 443, "sg-1")


def stack(*resources):
    entries = [
        {"urn": f"urn:pulumi:prod::app::{kind}::{id}", "type": kind, "id": id, "inputs": inputs}
        for kind, id, inputs in resources
    ]
    return State(json.dumps({"deployment": {"resources": entries}}).encode())


def exclusive(group, *ids):
    return EXCLUSIVE, group, {"securityGroupId": group, "ingressRuleIds": list(ids), "egressRuleIds": []}


def native_rule(id="sgr-1"):
    return f"{NATIVE}Ingress", id, HTTPS | {"groupId": "sg-2", "sourceSecurityGroupId": "sg-1"}


def test_native_group_and_rules_are_given_up_with_the_list_of_them():
    tags = [{"key": "Team", "value": "sre"}, {"key": "Owner", "value": SECRET}]
    group = NATIVE, "sg-1", {"securityGroupEgress": [HTTPS | {"cidrIp": "10.0.0.0/8"}], "tags": tags}

    found = in_pulumi.claims(stack(group, native_rule(), exclusive("sg-1")), ["sg-1"])

    assert ({each.type for each in found.resources}, found.users) == ({NATIVE, f"{NATIVE}Ingress", EXCLUSIVE}, [])
    assert sorted(found.rules) == [Rule("sg-1", "egress", "tcp", 443, 443, "10.0.0.0/8"), OPENED]
    assert in_pulumi.secret_tags(found.resources, "sg-1", ["Team", "Owner"]) == {"Owner"}


@pytest.mark.parametrize(
    ("listed_by", "replaces", "owner"),
    [
        ("pulumi", False, "VpcSecurityGroupRulesExclusive sg-2"),
        ("terraform", True, "aws_vpc_security_group_rules_exclusive.db"),
        ("terraform", False, None),
    ],
)
def test_list_of_another_groups_rules_blocks_where_it_would_revoke_ours(listed_by, replaces, owner):
    claims = in_pulumi.claims(stack(native_rule(), *[exclusive("sg-2", "sgr-1")] * (listed_by == "pulumi")), ["sg-1"])
    listing = {"mode": "managed", "type": "aws_vpc_security_group_rules_exclusive", "name": "db"}
    listing["instances"] = [{"attributes": {"security_group_id": "sg-2"}}]
    state = TerraformState(json.dumps({"version": 4, "resources": [listing] * (listed_by == "terraform")}).encode(), "")
    blockers = Blockers()

    ownership.refuse_exclusive([HeldRule(rule=OPENED, id="sgr-1")], claims, Estate(None, state, {}), replaces, blockers)

    assert [each.message.partition(" sets all")[0] for each in blockers.found] == [owner] * bool(owner)
