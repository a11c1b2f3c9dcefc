"""Sorts the live rules around some groups by who owns them, and decides which are handed over."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from migrator._handovers.security_group.handover import HeldRule, side
from migrator._handovers.security_group.in_pulumi import Claims, secret_tags
from migrator._handovers.security_group.in_terraform import Estate
from migrator._handovers.security_group.inputs import MissingRules
from migrator._owners.pulumi.canary.diagnosis import CANARY
from migrator._owners.terraform.state import Instance
from migrator._resources.ec2 import LiveRule, User
from migrator._resources.rules import DIRECTIONS
from migrator._resources.types import EXCLUSIVE_RULES, GROUP_TYPES
from migrator._secrets import looks_secret, strings_in
from migrator.sdk import BlockedError, Blockers

_REWORD = "Reword it first, with the tool that made the rule. Or hand this group over by hand."


def safe_tags(tags: Mapping[str, str], claims: Claims, live_id: str) -> dict[str, Any]:
    hidden = secret_tags(claims.resources, live_id, tags) | {
        key for key, value in tags.items() if looks_secret(value, key)
    }
    return {"tags": {key: value for key, value in tags.items() if key not in hidden}, "hidden_tags": sorted(hidden)}


def is_safe_description(text: str, label: str, remedy: str, blockers: Blockers) -> bool:
    if is_secret := looks_secret(text):
        message = f"the description of {label} may hold a secret, and it would be written into the code"
        blockers.add(BlockedError(message, remedy))
    return not is_secret


def sort_rules(
    ids: Collection[str], live: Sequence[LiveRule], claims: Claims, estate: Estate, blockers: Blockers
) -> tuple[list[HeldRule], list[str]]:
    """The live rules that Terraform takes, and a line for each that names a group and stays with another owner."""
    declared = {rule.identity for rule in claims.rules}
    taken, left = [], []
    mixing: dict[str, list[str]] = {}
    for each in live:
        rule, by_pulumi = each.rule, each.rule.identity in declared
        if not (by_pulumi or rule.names(ids)):
            continue
        if by_pulumi and (inline := claims.inline.get(side(rule))):
            mixing.setdefault(inline, []).append(str(rule))
        elif address := estate.standalone.get(rule.identity):
            left.append(f"{rule.placed}, which is {address}")
        elif by_pulumi or rule.group in ids or estate.keeps_inline(rule):
            if is_safe_description(rule.description, each.id, _REWORD, blockers):
                tags = safe_tags(each.tags, claims, each.id)
                taken.append(HeldRule(rule=rule, id=each.id, by_hand=not by_pulumi, **tags))
        else:
            left.append(f"{rule.placed}, which {claims.inline.get(side(rule), 'neither tool')} declares")
    for group, rules in mixing.items():
        blockers.add(
            BlockedError(
                f"{group} has inline rules in Pulumi, so a standalone one in Terraform would mix the two styles",
                "Give that group one style first, or list it under `group` too.",
                details=rules,
            )
        )
    return taken, left


def refuse_exclusive(
    rules: Sequence[HeldRule], claims: Claims, estate: Estate, replaces: bool, blockers: Blockers
) -> None:
    """A resource that lists all of a group's rules by id revokes any other, such as one that Terraform makes."""
    lists = estate.state.managed(EXCLUSIVE_RULES.terraform)
    listed_in_terraform = {str(each.attributes.get("security_group_id")): each.address for each in lists}
    by_owner: dict[str, list[str]] = {}
    for each in rules:
        # An import into the same root keeps the id, so its list still holds.
        in_terraform = listed_in_terraform.get(each.rule.group) if replaces or not each.id else None
        if owner := claims.exclusive.get(side(each.rule)) or in_terraform:
            by_owner.setdefault(owner, []).append(each.rule.placed)
    for owner, lines in by_owner.items():
        blockers.add(
            BlockedError(
                f"{owner} sets all the rules of its group, and would revoke those that this handover gives Terraform",
                "Take that resource out first, which revokes nothing. If its group is Pulumi's, you can list that "
                "under `group` instead.",
                details=lines,
            )
        )


def missing_rules(live: Sequence[LiveRule], claims: Claims, choice: MissingRules, blockers: Blockers) -> list[HeldRule]:
    """The rules that Pulumi holds and that something, such as an apply of inline rules, has revoked."""
    present = {each.rule.identity for each in live}
    missing = sorted({rule.identity: rule for rule in claims.rules if rule.identity not in present}.values())
    if missing and choice == "block":
        blockers.add(
            BlockedError(
                "Pulumi's state has rules that AWS lacks. An apply of inline rules may have revoked them",
                "Set `missing_rules` to `restore`, for Terraform to create them, or to `drop`, to do without.",
                details=[rule.placed for rule in missing],
            )
        )
    restored = missing if choice == "restore" else []
    return [
        HeldRule(rule=rule)
        for rule in restored
        if is_safe_description(rule.description, rule.placed, _REWORD, blockers)
    ]


def users_in_terraform(ids: Collection[str], estate: Estate) -> list[str]:
    def mentions(instance: Instance) -> bool:
        inline = DIRECTIONS if instance.type in GROUP_TYPES else ()
        others = {name: value for name, value in instance.attributes.items() if name not in inline}
        return any(text in ids for text in strings_in(others))

    rules = set(estate.standalone.values())
    return [a for a, each in estate.state.instances.items() if a not in rules and mentions(each)]


def strangers(users: Sequence[User], claims: Claims) -> list[User]:
    """The users that no update of the stack would move."""
    known = {text for each in claims.users for text in (each.id, str(each.outputs.get("name")))}
    # An interface does not say whose it is, so one may belong to any user that is neither a canary nor a function.
    has_other_kinds = any(not each.type.startswith(("aws:synthetics/", "aws:lambda/")) for each in claims.users)

    canaries_functions = tuple(f"cwsyn-{each.id[:21]}" for each in claims.users if each.type == CANARY)

    def is_ours(user: User) -> bool:
        if user.kind == "interface":
            return user.is_lambdas_interface or (
                user.remark in known if user.remark.startswith("i-") else has_other_kinds
            )
        return user.name in known or (user.kind == "function" and user.name.startswith(canaries_functions))

    return [user for user in users if not is_ours(user)]
