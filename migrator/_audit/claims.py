"""What each tool would set at its next run. A data source or a reference is no claim."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from migrator._handovers.ecs.managed import Managed
from migrator._handovers.helm.installation import Installation
from migrator._resources.ecs import ServiceId
from migrator._resources.rules import Rule
from migrator.sdk import ManifestFacts

TERRAFORM, PULUMI, ECSPRESSO, ARGOCD = "Terraform", "Pulumi", "ecspresso", "Argo CD"


@dataclass(frozen=True, order=True)
class Holder:
    """One state, or one config."""

    tool: str
    label: str
    path: Path
    # The workspace or the stack.
    name: str = ""
    lineage: str = ""

    def __str__(self) -> str:
        return f"{self.tool} {self.label}"


@dataclass(frozen=True, order=True)
class Claim:
    """To a whole resource."""

    holder: Holder
    # Terraform's address, or Pulumi's URN.
    address: str
    type: str
    id: str
    arn: str = ""
    account: str = ""
    region: str = ""
    # As a person would look for it.
    label: str = ""
    # A hash of its plain attributes, which tells apart two that have one id in different parents.
    likeness: int = 0
    # What else identifies it in its account, whatever its type and id.
    aliases: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.label or self.address} in {self.holder}"


def traits(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """A claim's `likeness` and `aliases`, from either tool's spelling."""
    texts = {
        name.replace("_", "").lower(): value for name, value in attributes.items() if value and isinstance(value, str)
    }
    texts.pop("region", None)
    # aws-native has a rule's id only as its own.
    own_ids = [each for name in ("id", "awsid") if (each := texts.get(name, "")).startswith("sgr-")]
    aliases = [texts.get("securitygroupruleid") or next(iter(own_ids), None)]
    aliases += [
        f"{kind} {texts[kind]} {texts['policyarn']}"
        for kind in ("role", "user", "group")
        if {kind, "policyarn"} <= texts.keys()
    ]
    return {"likeness": hash(frozenset(texts.items())), "aliases": tuple(filter(None, aliases))}


@dataclass(frozen=True)
class ManagedService:
    """An ECS service in a Terraform state."""

    claim: Claim
    managed: Managed = field(compare=False)
    # The arguments that its code sets and does not ignore, and all that it ignores.
    sets: frozenset[str]
    ignored: tuple[str, ...]
    # The revision that its code names, with that one's images. Empty where the code follows deploys.
    pinned: str = ""
    images: tuple[str, ...] = ()
    # Its task definitions with an unsafe `track_latest`; and those of them that have `skip_destroy` at least.
    tracking: tuple[str, ...] = ()
    sparing: tuple[str, ...] = ()
    # Whether the state has another image than the code, as after a refresh that followed a deploy.
    has_followed: bool = False
    # The count that its code gives, where that is plain.
    count: int | None = None
    is_remote: bool = False

    @property
    def id(self) -> ServiceId:
        return ServiceId.parse(self.managed.arn)


@dataclass(frozen=True)
class DeployedService:
    """An ECS service that an ecspresso config deploys."""

    holder: Holder
    id: ServiceId
    # The keys of its service definition, and of the tags there.
    keys: frozenset[str] = frozenset()
    tags: frozenset[str] = frozenset()
    ignored_tags: frozenset[str] = frozenset()
    # What says that deploys pass `--no-update-service`, and a pipeline's line that lacks it.
    spared_by: str = ""
    updated_by: str = ""


@dataclass(frozen=True)
class InlineRules:
    """To all of a group's rules in one direction."""

    claim: Claim
    direction: str


@dataclass(frozen=True)
class ExclusiveRules:
    """To all of a group's rules, by a list of their ids."""

    claim: Claim
    group: str
    # None where they are secret.
    ids: frozenset[str] | None

    @classmethod
    def of(cls, claim: Claim, group: str, *lists: Any) -> "ExclusiveRules":
        is_plain = all(isinstance(each, list) and all(isinstance(item, str) for item in each) for each in lists)
        return cls(claim, group, frozenset(item for each in lists for item in each) if is_plain else None)


@dataclass(frozen=True)
class StandaloneRule:
    claim: Claim
    rule: Rule


@dataclass(frozen=True)
class HeldCanary:
    claim: Claim
    # Whether its owner knows that it failed.
    is_doubted: bool


@dataclass(frozen=True)
class HeldRelease:
    """Apart from `resources`, since its name identifies it only within a cluster."""

    claim: Claim
    installation: Installation


@dataclass
class Claims:
    resources: list[Claim] = field(default_factory=list)
    managed: list[ManagedService] = field(default_factory=list)
    deployed: list[DeployedService] = field(default_factory=list)
    inline: list[InlineRules] = field(default_factory=list)
    exclusive: list[ExclusiveRules] = field(default_factory=list)
    standalone: list[StandaloneRule] = field(default_factory=list)
    canaries: list[HeldCanary] = field(default_factory=list)
    releases: list[HeldRelease] = field(default_factory=list)
    # In a state, while a `removed` block waits to take them out.
    leaving: list[Claim] = field(default_factory=list)
    handovers: list[ManifestFacts] = field(default_factory=list)

    def add(self, other: "Claims") -> None:
        for each in fields(self):
            getattr(self, each.name).extend(getattr(other, each.name))
