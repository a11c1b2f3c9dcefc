"""Reads security groups, their rules and what uses them; and deletes a group."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from migrator._errors import BlockedError
from migrator._resources.rules import DIRECTIONS, Rule, expand
from migrator._resources.synthetics import Synthetics
from migrator._system.aws import Aws, plain_errors

_VALUES_PER_FILTER = 200
_SERVICES_PER_CALL = 10


@dataclass(frozen=True)
class LiveGroup:
    id: str
    name: str
    description: str
    vpc: str
    tags: dict[str, str]
    # The groups that its rules name.
    peers: frozenset[str]


@dataclass(frozen=True)
class LiveRule:
    rule: Rule
    id: str
    tags: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class User:
    kind: str
    name: str
    remark: str = ""

    @property
    def is_lambdas_interface(self) -> bool:
        return self.kind == "interface" and self.remark.startswith("AWS Lambda VPC ENI")

    def __str__(self) -> str:
        return f"{self.kind} {self.name}" + (f" ({self.remark})" if self.remark else "")


class Ec2:
    def __init__(self, aws: Aws, region: str | None) -> None:
        self._aws = aws
        self._region = region

    def groups(self) -> dict[str, LiveGroup]:
        return {
            each["GroupId"]: _group(each) for each in self._all("ec2", "describe_security_groups", "SecurityGroups")
        }

    def rules(self, groups: Collection[str]) -> list[LiveRule]:
        account = self._aws.account(self._region)
        found = [
            _rule(each, account)
            for ids in _batches(sorted(groups), _VALUES_PER_FILTER)
            for each in self._all("ec2", "describe_security_group_rules", "SecurityGroupRules", Filters=_by_group(ids))
        ]
        return sorted(found, key=lambda each: each.rule)

    def rules_around(self, ids: Collection[str], groups: dict[str, LiveGroup]) -> list[LiveRule]:
        """All the rules of these groups, and of those that name one of them."""
        return self.rules([each.id for each in groups.values() if each.id in ids or each.peers & set(ids)])

    def referring_vpcs(self, ids: Sequence[str]) -> set[str]:
        """The peered VPCs, perhaps of other accounts, in which a rule names one of these groups."""
        with plain_errors():
            found = self._aws.client("ec2", self._region).describe_security_group_references(GroupId=list(ids))
        return {each["ReferencingVpcId"] for each in found.get("SecurityGroupReferenceSet", [])}

    def interfaces(self, ids: Sequence[str]) -> list[User]:
        # An account can hide the interfaces that AWS's services manage, and they hold a group all the same.
        asked = {"Filters": _by_group(ids), "IncludeManagedResources": True}
        found = self._all("ec2", "describe_network_interfaces", "NetworkInterfaces", **asked)
        return [
            User(
                "interface",
                each["NetworkInterfaceId"],
                each.get("Attachment", {}).get("InstanceId") or each.get("Description", ""),
            )
            for each in found
        ]

    def users(self, ids: Sequence[str]) -> tuple[list[User], list[str]]:
        """What uses these groups, and warnings for what could not be searched. Idle users have no interface."""
        found, warnings = self.interfaces(ids), []
        searches: dict[str, Callable[[], Iterator[tuple[str, Collection[str]]]]] = {
            "canary": self._canaries,
            "function": self._functions,
            "ECS service": self._services,
        }
        for kind, search in searches.items():
            try:
                found += [User(kind, name) for name, groups in search() if set(groups) & set(ids)]
            except BlockedError as error:
                warnings.append(f"An idle {kind} that uses the group would be missed: {error.message}.")
        return found, warnings

    def revoke(self, rules: Sequence[LiveRule]) -> None:
        client = self._aws.client("ec2", self._region)
        for group in sorted({each.rule.group for each in rules}):
            for direction in DIRECTIONS:
                if ids := [each.id for each in rules if (each.rule.group, each.rule.direction) == (group, direction)]:
                    with plain_errors():
                        getattr(client, f"revoke_security_group_{direction}")(GroupId=group, SecurityGroupRuleIds=ids)

    def delete(self, group: str) -> None:
        with plain_errors():
            self._aws.client("ec2", self._region).delete_security_group(GroupId=group)

    def _canaries(self) -> Iterator[tuple[str, Collection[str]]]:
        return ((name, each.groups) for name, each in Synthetics(self._aws, self._region).canaries().items())

    def _functions(self) -> Iterator[tuple[str, Collection[str]]]:
        for each in self._all("lambda", "list_functions", "Functions"):
            yield each["FunctionName"], each.get("VpcConfig", {}).get("SecurityGroupIds", [])

    def _services(self) -> Iterator[tuple[str, Collection[str]]]:
        for cluster in self._all("ecs", "list_clusters", "clusterArns"):
            arns = self._all("ecs", "list_services", "serviceArns", cluster=cluster)
            for batch in _batches(arns, _SERVICES_PER_CALL):
                with plain_errors():
                    described = self._aws.client("ecs", self._region).describe_services(cluster=cluster, services=batch)
                for each in described["services"]:
                    network = each.get("networkConfiguration", {}).get("awsvpcConfiguration", {})
                    yield each["serviceName"], network.get("securityGroups", [])

    def _all(self, service: str, operation: str, key: str, **arguments: Any) -> list[Any]:
        with plain_errors():
            pages = self._aws.client(service, self._region).get_paginator(operation).paginate(**arguments)
            return [item for page in pages for item in page[key]]


def _batches(items: list[str], size: int) -> Iterator[list[str]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _by_group(ids: Sequence[str]) -> list[dict[str, Any]]:
    return [{"Name": "group-id", "Values": list(ids)}]


def _tags(described: dict[str, Any]) -> dict[str, str]:
    return {tag["Key"]: tag["Value"] for tag in described.get("Tags", []) if not tag["Key"].startswith("aws:")}


def _group(described: dict[str, Any]) -> LiveGroup:
    permissions = [*described.get("IpPermissions", []), *described.get("IpPermissionsEgress", [])]
    peers = frozenset(pair["GroupId"] for each in permissions for pair in each.get("UserIdGroupPairs", []))
    names = (described["GroupId"], described["GroupName"], described["Description"], described.get("VpcId", ""))
    return LiveGroup(*names, _tags(described), peers)


def _rule(described: dict[str, Any], account: str) -> LiveRule:
    peer = described.get("ReferencedGroupInfo", {})
    owner = "" if peer.get("UserId", account) == account else f"{peer['UserId']}/"
    arguments = described | {"SecurityGroups": owner + peer.get("GroupId", "")}
    (rule,) = expand(described["GroupId"], "egress" if described["IsEgress"] else "ingress", arguments)
    return LiveRule(rule, described["SecurityGroupRuleId"], _tags(described))
