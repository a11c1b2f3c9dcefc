"""Conflicts over a group's rules with aws-native, and with a resource that lists all of them."""

import json
from pathlib import Path

import pytest
from support import write

import migrator
from migrator._owners.pulumi.cli import Pulumi
from migrator._owners.pulumi.state import State

GROUP, RULE = "sg-0123456789abcdef0", "sgr-0123456789abcdef0"
EXCLUSIVE = "aws:ec2/vpcSecurityGroupRulesExclusive:VpcSecurityGroupRulesExclusive"
IN_TERRAFORM = {"id": RULE, "security_group_id": GROUP, "ip_protocol": "-1", "cidr_ipv4": "10.0.0.0/8"}
NATIVE_RULE = ("aws-native:ec2:SecurityGroupIngress", RULE, {"groupId": GROUP, "ipProtocol": "-1", "cidrIp": "::/0"})


def exclusive(*ids):
    return EXCLUSIVE, GROUP, {"securityGroupId": GROUP, "ingressRuleIds": list(ids), "egressRuleIds": []}


def listing(*ids):
    return {"aws_vpc_security_group_rules_exclusive.a": {"security_group_id": GROUP, "ingress_rule_ids": list(ids)}}


@pytest.mark.parametrize(
    ("in_pulumi", "in_terraform", "conflicts"),
    [
        (exclusive(), {"aws_vpc_security_group_ingress_rule.a": IN_TERRAFORM}, 1),
        (exclusive(RULE), {"aws_vpc_security_group_ingress_rule.a": IN_TERRAFORM}, 0),
        (NATIVE_RULE, listing(), 1),
        (NATIVE_RULE, listing(RULE), 0),
        (
            ("aws-native:ec2:SecurityGroup", GROUP, {"securityGroupIngress": []}),
            {"aws_vpc_security_group_ingress_rule.a": IN_TERRAFORM},
            1,
        ),
    ],
)
def test_rule_that_another_owner_would_revoke(root, monkeypatch, in_pulumi, in_terraform, conflicts):
    kind, live_id, inputs = in_pulumi
    entry = {"urn": f"urn:pulumi:prod::app::{kind}::a", "type": kind, "id": live_id, "inputs": inputs}
    monkeypatch.setattr(Pulumi, "export", lambda _: State(json.dumps({"deployment": {"resources": [entry]}}).encode()))
    write(Path("app/Pulumi.yaml"), "name: app\nruntime: python\n")
    root("infra", in_terraform)

    audit = migrator.audit(terraform=["infra"], pulumi=["app:prod"])

    assert [each.problem for each in audit.sources if each.problem] == []
    assert [each.kind for each in audit.findings] == ["mixed-rules"] * conflicts
