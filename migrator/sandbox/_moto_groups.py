"""Closes the gaps between moto and real security groups."""

from collections.abc import Callable
from typing import Any

from moto.core.responses import ActionResult
from moto.ec2.exceptions import EC2ClientError
from moto.ec2.models.security_groups import SecurityGroupRule


def description(rule: Any) -> Any:
    return rule.ip_range.get("Description") or rule.source_group.get("Description")


def same_rule(rule: Any, other: Any) -> bool:
    """A description is no part of what makes two rules the same."""

    def identity(each: Any) -> tuple[Any, ...]:
        ports = () if each.ip_protocol == "-1" else (each.from_port, each.to_port)
        peer = (each.cidr_ipv4, each.cidr_ipv6, each.source_group.get("GroupId"), each.prefix_list_id)
        return (each.ip_protocol, *ports, *peer)

    return identity(rule) == identity(other)


def delete_unless_in_use(original: Callable[..., Any], backend: Any, vpc_id: str | None, group_id: str) -> Any:
    others = [group for groups in backend.groups.values() for group in groups.values() if group.id != group_id]
    rules: list[SecurityGroupRule] = [rule for group in others for rule in (*group.ingress_rules, *group.egress_rules)]
    attached = [group.id for interface in backend.enis.values() for group in interface.group_set]
    if group_id in attached or any(rule.source_group.get("GroupId") == group_id for rule in rules):
        raise EC2ClientError("DependencyViolation", f"resource {group_id} has a dependent object")
    return original(backend, vpc_id, group_id)


def no_references_from_peers(response: Any) -> ActionResult:
    return ActionResult({"SecurityGroupReferenceSet": []})
