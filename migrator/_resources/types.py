"""The table of resource types: what each is called in each tool, what identifies it, and how it is imported.

Most types follow the defaults and need no row. Plug-ins add rows for types that have none here.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cache
from typing import Any

from migrator import _registry


@dataclass(frozen=True)
class ResourceType:
    terraform: str
    # Its tokens, in each provider that has it.
    pulumi: tuple[str, ...] = ()
    _: KW_ONLY
    # The attribute in Terraform's state by which it is imported, or a function of the attributes.
    imported_by: str | Callable[[Mapping[str, Any]], str] = "id"
    # Whether an import takes its `id` as well as that.
    also_imported_by_id: bool = False
    has_secret_import_id: bool = False
    # False if it has no import, or none by what the state has, or one after which the next apply would change it.
    can_be_imported_back: bool = True
    # Settings that live in the state alone: the provider makes no write to change them.
    state_only: tuple[str, ...] = ()
    # As `module:name`, the `TypeEdits` of a type that Terraform's edit steps treat specially.
    terraform_edits: str = ""

    @property
    def id_imports(self) -> bool:
        return self.imported_by == "id" or self.also_imported_by_id

    def import_id(self, attributes: Mapping[str, Any]) -> str:
        if callable(self.imported_by):
            return self.imported_by(attributes)
        return str(attributes.get(self.imported_by) or "")


def _service_id(attributes: Mapping[str, Any]) -> str:
    return f"{(attributes.get('cluster') or 'default').rpartition('/')[2]}/{attributes['name']}"


_TABLE: dict[str, ResourceType] = {}


def _row(terraform: str, *pulumi: str, **facts: Any) -> ResourceType:
    row = ResourceType(terraform, pulumi, **facts)
    _TABLE.update(dict.fromkeys([terraform, *pulumi], row))
    return row


ECS_SERVICE = _row(
    "aws_ecs_service",
    imported_by=_service_id,
    also_imported_by_id=True,
    state_only=("wait_for_steady_state",),
    terraform_edits="migrator._handovers.ecs.type_edits:ServiceEdits",
)
# Its id is its family, which would mean whatever revision is live.
TASK_DEFINITION = _row(
    "aws_ecs_task_definition",
    imported_by="arn",
    state_only=("track_latest", "skip_destroy"),
    terraform_edits="migrator._handovers.ecs.type_edits:TaskDefinitionEdits",
)
DEPLOYMENT_GROUP = _row("aws_codedeploy_deployment_group")
# What a blue/green deploy rewrites in each.
TRAFFIC_ATTRIBUTES = {
    _row(f"aws_{name}_{kind}").terraform: attribute
    for name in ("lb", "alb")
    for kind, attribute in (("listener", "default_action"), ("listener_rule", "action"))
}

SECURITY_GROUP = _row("aws_security_group", "aws:ec2/securityGroup:SecurityGroup", "aws-native:ec2:SecurityGroup")
DEFAULT_GROUP = _row("aws_default_security_group", "aws:ec2/defaultSecurityGroup:DefaultSecurityGroup")
GROUP_RULE = _row("aws_security_group_rule", "aws:ec2/securityGroupRule:SecurityGroupRule", can_be_imported_back=False)
INGRESS_RULE = _row(
    "aws_vpc_security_group_ingress_rule",
    "aws:vpc/securityGroupIngressRule:SecurityGroupIngressRule",
    "aws-native:ec2:SecurityGroupIngress",
)
EGRESS_RULE = _row(
    "aws_vpc_security_group_egress_rule",
    "aws:vpc/securityGroupEgressRule:SecurityGroupEgressRule",
    "aws-native:ec2:SecurityGroupEgress",
)
# It revokes each rule of its group whose id it does not list.
EXCLUSIVE_RULES = _row(
    "aws_vpc_security_group_rules_exclusive", "aws:ec2/vpcSecurityGroupRulesExclusive:VpcSecurityGroupRulesExclusive"
)
# By each tool's name: the groups, and the standalone rules with the direction that their type fixes.
GROUP_TYPES = tuple(name for name, row in _TABLE.items() if row in (SECURITY_GROUP, DEFAULT_GROUP))
_DIRECTIONS = {GROUP_RULE: "", INGRESS_RULE: "ingress", EGRESS_RULE: "egress"}
RULE_TYPES = {name: _DIRECTIONS[row] for name, row in _TABLE.items() if row in _DIRECTIONS}

IAM_ROLE = _row("aws_iam_role", "aws:iam/role:Role")
IAM_POLICY = _row("aws_iam_policy", "aws:iam/policy:Policy")
ROLE_POLICY = _row("aws_iam_role_policy", "aws:iam/rolePolicy:RolePolicy")
ROLE_ATTACHMENT = _row("aws_iam_role_policy_attachment", "aws:iam/rolePolicyAttachment:RolePolicyAttachment")
CANARY = _row("aws_synthetics_canary", "aws:synthetics/canary:Canary")
HELM_RELEASE = _row("helm_release", can_be_imported_back=False)

_row("random_password", imported_by="result", has_secret_import_id=True, can_be_imported_back=False)
_row("random_bytes", imported_by="base64", has_secret_import_id=True, can_be_imported_back=False)
for _name in ("aws_acm_certificate_validation", "aws_iam_policy_attachment", "aws_key_pair"):
    _row(_name, can_be_imported_back=False)
for _name in ("null_resource", "random_pet", "random_shuffle"):
    _row(_name, can_be_imported_back=False)
_PROVIDERS_WITHOUT_IMPORT = ("local_", "tls_")


@cache
def resource_type(name: str) -> ResourceType:
    """By its name in Terraform, or for a row of this table, in any tool."""
    if name in _TABLE:
        return _TABLE[name]
    if name in _registry.names("type"):
        return plugged_in_type(name)
    return ResourceType(name, can_be_imported_back=not name.startswith(_PROVIDERS_WITHOUT_IMPORT))


def plugged_in_type(name: str) -> ResourceType:
    def fault_of(found: Any) -> str:
        if name in _TABLE:
            return "is not used, since that type has a row already"
        return "" if isinstance(found, ResourceType) and found.terraform == name else f"is no ResourceType for {name}"

    row: ResourceType = _registry.load("type", name, fault_of)
    return row


# The rules by which two claims, of any tools, are to the same live resource. They go by `common_names`.

# Such a resource has the id, and often the ARN, of the one that it is a part of.
_PART = re.compile(
    r".*(policy|version|attachments?|association|target|accepter|configuration|permission|validation|rotation|exclusive"
    r"|options|settings?|attributes|tag)"
)
_IS_UNIQUE = re.compile(r"[a-z]+(-[a-z]+)*-[0-9a-f]{8}([0-9a-f]{9})?|arn:.*|https://.*")
# Their ids name the parent too. Any other's may be unique only there, as a statement's is in its function.
_HAS_A_WHOLE_ID = re.compile(
    r"s3bucket(?!object).*|iam(role|user|group)policy|route53record|route|securitygrouprule|ecsclustercapacityproviders"
)
_WITHOUT_A_REGION = ("iam", "route53", "s3", "cloudfront", "organizations")


def is_of_aws(name: str) -> bool:
    return name.startswith(("aws_", "aws:", "aws-native:"))


def has_unique_id(live_id: str) -> bool:
    return bool(_IS_UNIQUE.fullmatch(live_id))


def is_rule_id(text: str) -> bool:
    return text.startswith("sgr-")


def common_names(name: str) -> set[str]:
    """What a type may be called in either tool, in lower case without separators."""
    if name.count(":") != 2:
        words = re.sub(r"^aws_(default_)?", "", name)
        return {re.sub(r"^alb(?=_|$)", "lb", words).replace("_", "")}
    _, module, kind = name.lower().split(":")
    module, kind = module.partition("/")[0].replace("alb", "lb"), re.sub(r"^default|v2$", "", kind)
    return {module + kind, *([kind] if module in ("ec2", "vpc") else [])}


def identities(
    kind: str, live_id: str, arn: str, account: str, region: str, likeness: int
) -> Iterator[tuple[str, ...]]:
    """Two resources that share one of these are the same. The one that starts with "arn" leaves the type out."""
    for name in common_names(kind):
        is_whole = arn and not _PART.fullmatch(name)
        if is_whole:
            yield "arn", arn
        if has_unique_id(live_id):
            yield name, live_id
        elif live_id and account and not is_whole and (place := "-" if name.startswith(_WITHOUT_A_REGION) else region):
            yield name, live_id, account, place, "" if _HAS_A_WHOLE_ID.fullmatch(name) else str(likeness)


def likeness_and_aliases(attributes: Mapping[str, Any]) -> tuple[int, tuple[str, ...]]:
    """From either tool's spelling: a hash of the plain attributes, and what else identifies it in its account."""
    texts = {
        name.replace("_", "").lower(): value for name, value in attributes.items() if value and isinstance(value, str)
    }
    texts.pop("region", None)
    # aws-native has a rule's id only as its own.
    own_ids = [each for name in ("id", "awsid") if is_rule_id(each := texts.get(name, ""))]
    aliases = [texts.get("securitygroupruleid") or next(iter(own_ids), None)]
    aliases += [
        f"{kind} {texts[kind]} {texts['policyarn']}"
        for kind in ("role", "user", "group")
        if {kind, "policyarn"} <= texts.keys()
    ]
    return hash(frozenset(texts.items())), tuple(filter(None, aliases))
