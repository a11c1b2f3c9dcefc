"""Security groups with rules in both styles, and canaries in ERROR."""

from collections.abc import Iterator, Sequence

from migrator._audit.cases import Case, HandOverGroup, RepairCanary, case
from migrator._audit.claims import (
    PULUMI,
    TERRAFORM,
    Claim,
    Claims,
    ExclusiveRules,
    Holder,
    InlineRules,
    StandaloneRule,
)
from migrator._audit.live import Live
from migrator._handovers.security_group.in_pulumi import MOVABLE_GROUPS
from migrator._words import count


def mixed_rules(claims: Claims) -> Iterator[Case]:
    by_side: dict[tuple[str, str], list[StandaloneRule]] = {}
    for each in claims.standalone:
        by_side.setdefault((each.rule.group, each.rule.direction), []).append(each)
    in_pulumi = {(each.holder, each.id): each for each in claims.resources if each.type in MOVABLE_GROUPS}
    for inline in claims.inline:
        if not (others := by_side.get((inline.claim.id, inline.direction))):
            continue
        holders = list(dict.fromkeys(each.claim.holder for each in others))
        refreshed = {TERRAFORM: "", PULUMI: ", once it has refreshed,"}
        yield case(
            "mixed-rules",
            "conflict",
            f"security group {inline.claim.id} ({inline.claim.label or inline.claim.address})",
            f"Its {inline.direction} rules are both inline, which means all of them, and standalone.",
            identity=[inline.claim.id, inline.direction, inline.claim, *(each.claim for each in others)],
            owners=[inline.claim.holder, *holders],
            evidence=[f"{inline.claim} has inline rules", *(f"{each.claim} has {each.rule}" for each in others)],
            next_runs=[
                f"{inline.claim.holder}{refreshed[inline.claim.holder.tool]} revokes "
                f"{count(len(others), 'standalone rule')}, and shows that as an update.",
                *(f"{each}{refreshed[each.tool]} then finds its own gone, and adds them again." for each in holders),
            ],
            remedy="Give that direction one owner and one style.",
            cure=_cure(inline, others, in_pulumi),
        )


def _cure(
    inline: InlineRules, others: Sequence[StandaloneRule], in_pulumi: dict[tuple[Holder, str], Claim]
) -> HandOverGroup | None:
    """A handover takes a group of Pulumi's along with every rule that is on it or names it."""
    if inline.claim.holder.tool == TERRAFORM:
        groups = [in_pulumi[key] for each in others if (key := (each.claim.holder, each.rule.peer)) in in_pulumi]
        return HandOverGroup(groups[0], inline.claim.holder) if groups else None
    roots = [each.claim.holder for each in others if each.claim.holder.tool == TERRAFORM]
    return HandOverGroup(inline.claim, roots[0]) if roots and inline.claim.type in MOVABLE_GROUPS else None


def unlisted_rules(claims: Claims) -> Iterator[Case]:
    for exclusive in claims.exclusive:
        owner, group = exclusive.claim, exclusive.group
        others = [
            (each.claim, f"{each.claim} has {each.rule}")
            for each in claims.standalone
            if each.rule.group == group and not _is_listed(each.claim, exclusive)
        ]
        others += [
            (each.claim, f"{each.claim} has inline {each.direction} rules")
            for each in claims.inline
            if each.claim.id == group and each.claim.holder != owner.holder
        ]
        if others:
            holders = list(dict.fromkeys(claim.holder for claim, _ in others))
            yield case(
                "mixed-rules",
                "conflict",
                f"security group {group} ({owner.label or owner.address})",
                "One resource lists all its rules, and another sets rules of its own.",
                identity=[group, owner, *(claim for claim, _ in others)],
                owners=[owner.holder, *holders],
                evidence=[f"{owner} lists its rules by id", *(line for _, line in others)],
                next_runs=[
                    f"{owner.holder}, once it has refreshed, revokes each rule that is not in its list.",
                    *(f"{each}, once it has refreshed, finds its own gone, and adds them again." for each in holders),
                ],
                remedy="Add those rules to the list, or take the resource with the list out.",
                cure=None,
            )


def _is_listed(rule: Claim, exclusive: ExclusiveRules) -> bool:
    """Where the ids are not known, a rule is taken to be in its own owner's list, and in no other's."""
    ids = {each for each in (rule.id, *rule.aliases) if each.startswith("sgr-")}
    if not ids or exclusive.ids is None:
        return rule.holder == exclusive.claim.holder
    return bool(ids & exclusive.ids)


def broken_canaries(claims: Claims, live: Live, handovers: Sequence[HandOverGroup]) -> Iterator[Case]:
    for held in claims.canaries:
        claim = held.claim
        canary = (
            live.canaries.get((claim.region or live.region, claim.id)) if claim.account in ("", live.account) else None
        )
        # Terraform replaces what it knows to have failed, where Pulumi tries an update.
        if not canary or canary.state != "ERROR" or (held.is_doubted and claim.holder.tool == TERRAFORM):
            continue
        # That handover repairs it on its way.
        handover = next((each for each in handovers if each.group.holder == claim.holder), None)
        can_repair = claim.holder.tool == PULUMI and canary.reason_code == "CREATE_FAILED"
        yield case(
            "canary",
            "conflict",
            f"canary {claim.id}",
            "It is in ERROR and probes nothing, "
            + (
                "and its owner takes that for something that an update can mend."
                if held.is_doubted
                else "while its owner believes it healthy."
            ),
            identity=[claim.region, claim.id, claim],
            owners=[claim.holder],
            evidence=[
                canary.condition,
                f"{claim} has it as {'created, with an error' if held.is_doubted else 'healthy'}",
            ],
            next_runs=[
                f"{claim.holder} "
                + ("fails, since AWS refuses to update it." if held.is_doubted else "shows no change.")
            ],
            remedy="Put the cause right, delete it, and have its owner create it again.",
            cure=(handover or RepairCanary(claim)) if can_repair else None,
        )
