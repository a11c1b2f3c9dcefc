"""A security group's rule as AWS counts them, with one peer, whichever tool and form spelt it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

DIRECTIONS = ("ingress", "egress")
# A group's arguments that hold rules, each with its direction. The long ones are aws-native's.
INLINE_ARGUMENTS = {
    "ingress": "ingress",
    "egress": "egress",
    "securityGroupIngress": "ingress",
    "securityGroupEgress": "egress",
}
_PROTOCOLS = {"all": "-1", "6": "tcp", "17": "udp", "1": "icmp", "58": "icmpv6"}
_WITH_PORTS = ("tcp", "udp", "icmp", "icmpv6")
_PEERS = (
    "cidrblocks",
    "cidripv4",
    "ipv6cidrblocks",
    "cidripv6",
    "prefixlistids",
    "prefixlistid",
    "securitygroups",
    "sourcesecuritygroupid",
    "referencedsecuritygroupid",
    # CloudFormation's names, which Pulumi's aws-native provider uses.
    "cidrip",
    "sourceprefixlistid",
    "destinationprefixlistid",
    "destinationsecuritygroupid",
)


@dataclass(frozen=True, order=True)
class Rule:
    group: str
    direction: str
    protocol: str
    from_port: int
    to_port: int
    peer: str
    description: str = ""

    @property
    def identity(self) -> "Rule":
        """AWS holds two rules to be the same whatever their descriptions."""
        return replace(self, description="")

    @property
    def has_ports(self) -> bool:
        return self.protocol in _WITH_PORTS

    @property
    def ports(self) -> str:
        if not self.has_ports:
            return "all"
        return str(self.from_port) if self.from_port == self.to_port else f"{self.from_port}-{self.to_port}"

    @property
    def placed(self) -> str:
        return f"{self} on {self.group}"

    def names(self, groups: Collection[str]) -> bool:
        return self.group in groups or self.peer in groups

    def __str__(self) -> str:
        return f"{self.direction} {'all' if self.protocol == '-1' else self.protocol} {self.ports} {self.peer}"


def expand(group: str, direction: str, arguments: Mapping[str, Any]) -> list[Rule]:
    """From an inline rule or a rule resource, in Terraform's spelling, Pulumi's or the API's."""
    given = {name.replace("_", "").lower(): value for name, value in arguments.items() if value not in (None, "")}
    named = str(given.get("protocol", given.get("ipprotocol"))).lower()
    protocol = _PROTOCOLS.get(named, named)
    low, high = (int(given.get(name, -1)) if protocol in _WITH_PORTS else 0 for name in ("fromport", "toport"))
    listed = [given[name] for name in _PEERS if name in given]
    peers = [str(peer) for each in listed for peer in (each if isinstance(each, list) else [each])]
    peers += [group] if given.get("self") else []
    return [Rule(group, direction, protocol, low, high, peer, str(given.get("description", ""))) for peer in peers]


def inline_rules(group: str, attributes: Mapping[str, Any]) -> list[Rule]:
    return [
        rule
        for name, way in INLINE_ARGUMENTS.items()
        for each in attributes.get(name) or []
        for rule in expand(group, way, each)
    ]
