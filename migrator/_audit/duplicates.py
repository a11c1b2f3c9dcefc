"""One resource in two states."""

import re
from collections.abc import Iterator, Sequence

from migrator._audit.cases import Case, Cure, Forget, HandOverGroup, case
from migrator._audit.claims import PULUMI, TERRAFORM, Claim, Claims
from migrator._handovers.security_group.in_pulumi import MOVABLE_GROUPS
from migrator._secrets import looks_secret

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


def _names(claim: Claim) -> set[str]:
    """What its type may be called in either tool, in lower case without separators."""
    if claim.holder.tool == TERRAFORM:
        words = re.sub(r"^aws_(default_)?", "", claim.type)
        return {re.sub(r"^alb(?=_|$)", "lb", words).replace("_", "")}
    _, module, name = claim.type.lower().split(":")
    module, name = module.partition("/")[0].replace("alb", "lb"), re.sub(r"^default|v2$", "", name)
    return {module + name, *([name] if module in ("ec2", "vpc") else [])}


def _keys(claim: Claim) -> Iterator[tuple[str, ...]]:
    for name in _names(claim):
        is_whole = claim.arn and not _PART.fullmatch(name)
        if is_whole:
            yield "arn", claim.arn
        if _IS_UNIQUE.fullmatch(claim.id):
            yield name, claim.id
        elif claim.id and claim.account and not is_whole:
            region = "-" if name.startswith(_WITHOUT_A_REGION) else claim.region
            likeness = "" if _HAS_A_WHOLE_ID.fullmatch(name) else str(claim.likeness)
            yield from [(name, claim.id, claim.account, region, likeness)] * bool(region)
    yield from (("alias", claim.account, each) for each in claim.aliases if claim.account)


def _may_be_one(first: Claim, second: Claim) -> bool:
    """Within one tool, another type with the same ARN is a part that we do not know as one."""
    return first.holder.tool != second.holder.tool or bool(_names(first) & _names(second))


def same_resources(claims: Sequence[Claim]) -> list[list[Claim]]:
    by_key: dict[tuple[str, ...], dict[Claim, None]] = {}
    for claim in claims:
        for key in _keys(claim):
            by_key.setdefault(key, {})[claim] = None
    cluster_of: dict[Claim, frozenset[Claim]] = {}
    for key, sharing in ((key, list(each)) for key, each in by_key.items() if len(each) > 1):
        alike = [a for a in sharing if any(a is not b and (key[0] != "arn" or _may_be_one(a, b)) for b in sharing)]
        cluster = frozenset(each for claim in alike for each in cluster_of.get(claim, [claim]))
        cluster_of |= dict.fromkeys(cluster, cluster)
    return sorted(map(sorted, set(cluster_of.values())))


def duplicates(claims: Claims) -> Iterator[Case]:
    leaving = set(claims.leaving)
    for some in same_resources([each for each in claims.resources if each not in leaving]):
        first = some[0]
        name = first.arn or ("a resource" if looks_secret(first.id.replace("-", " ")) else first.id)
        cure = _cure(some)
        yield case(
            "two-states",
            "conflict",
            name,
            f"It is in {len(some)} places, each of which takes it for its own.",
            identity=[name, *some],
            owners=[each.holder for each in some],
            evidence=[str(each) for each in some],
            next_runs=[
                f"{holder} sets it to what its own code says, and deletes it if that code drops it."
                for holder in dict.fromkeys(each.holder for each in some)
            ],
            remedy="Have all but one let go of it without deleting it.",
            cure=cure,
        )


def _cure(some: Sequence[Claim]) -> Cure | None:
    in_terraform = [each for each in some if each.holder.tool == TERRAFORM]
    group = next((each for each in some if each.holder.tool == PULUMI and each.type in MOVABLE_GROUPS), None)
    if (
        group
        and in_terraform
        and in_terraform[0].address.startswith("aws_security_group.")
        and "[" not in in_terraform[0].address
    ):
        return HandOverGroup(group, in_terraform[0].holder, in_terraform[0].address)
    # Two workspaces share their code, so an edit would take it from both.
    for each in reversed(in_terraform):
        if not any(other.holder != each.holder and other.holder.path == each.holder.path for other in some):
            return Forget(each, next(other for other in some if other is not each))
    return None
