"""Takes a replaced group's rules out of a root's code, and finds what would name the group after that."""

import re
from collections.abc import Collection, Iterator

from migrator._handovers.security_group.handover import Handover, side
from migrator._handovers.security_group.in_terraform import COMPUTED, Estate, estate_of
from migrator._handovers.security_group.ownership import users_in_terraform
from migrator._hcl.edits import remove_nested
from migrator._hcl.module import Module
from migrator._owners.terraform.address import Address, without_keys
from migrator._owners.terraform.editor.edit_result import EditResult
from migrator._owners.terraform.inputs import Expected
from migrator._owners.terraform.root import Root
from migrator._owners.terraform.variables import var_files_of
from migrator._resources.rules import DIRECTIONS, Rule
from migrator._words import listing
from migrator.sdk import BlockedError, Blockers

_KEEP_THE_RULE = (
    "Keep each rule, since the group's users need it until they have moved: give it an `ingress` or `egress` block of "
    "its own, with the id in quotes as its only peer. Apply nothing for that."
)


def remove_old_rules(handover: Handover, estate: Estate, result: EditResult) -> None:
    old = set(handover._ids())
    for group, host in estate.hosts.items():
        rules = [each.rule for each in handover.rules if each.rule.group == group and estate.keeps_inline(each.rule)]
        address, removed = Address.parse(host.address), False
        while rules and address.is_root_resource and (block := estate.module.editable(*address.block)):
            peers = [
                (each, {rule.peer for rule in estate.rules_in(each, group)})
                for way in DIRECTIONS
                for each in block.blocks(way)
            ]
            if not (spent := next((each for each, named in peers if named and named <= old), None)):
                break
            remove_nested(spent)
            removed = True
        if removed:
            result.did("remove rules", host.address, ", ".join(map(str, rules)))
        if removed or {rule.identity for rule in rules} & estate.inline_in_state(group):
            result.allowed.append(Expected(address=host.address, action="update", removes=[*map(str, rules)]))
            result.inverse.append(Expected(address=host.address, action="update", adds=[*map(str, rules)]))


def mentions(module: Module, ids: Collection[str], but_in: Collection[str] = ()) -> list[str]:
    """The lines that have one of these ids, outside the blocks with the addresses `but_in`."""
    found = []
    for group in sorted(ids):
        for document in module.documents(group):
            passed_over = [
                range(block.node.start_byte, block.node.end_byte)
                for block in (document.blocks() if but_in else ())
                if ".".join([block.kind, *block.labels]).removeprefix("resource.") in but_in
            ]
            offsets = [match.start() for match in re.finditer(group.encode(), document.text)]
            found += [document.where(at) for at in offsets if not any(at in span for span in passed_over)]
    return list(dict.fromkeys(found))


def check_closing(handover: Handover, root: Root, blockers: Blockers) -> list[str]:
    """Blocks on what `security_group.close` and `delete` would refuse. Returns warnings for what must wait."""
    ids, estate = handover._ids(), estate_of(handover, root.module(), root.state())
    by_hand = sorted({estate.hosts[rule.group].address for rule in _not_edited(handover, estate)})
    computed = list(_computed(handover, estate))
    remove_old_rules(handover, estate, EditResult())
    left = mentions(estate.module, ids, but_in={_root_block(each) for each in _not_moved(handover, estate)})
    if by_hand:
        # Until the users have moved, that code must name the old group.
        return [
            f"The inline rules of {listing(by_hand)} are not edited. Once nothing uses {listing(ids)}, the run stops "
            "for you to take it out of them, and not before."
        ]
    if left:
        blockers.add(
            BlockedError(
                f"the code of {root.label} names the old group in a way that is not edited",
                f"{_KEEP_THE_RULE} Take the id out of the other places. Or use `strategy: adopt`.",
                details=left,
            )
        )
    unexplained = [rule for rule in computed if not mentions(estate.module, [rule.peer])]
    given = {rule: _variables_with(root, rule.peer) for rule in unexplained}
    lines = {rule: f"{rule} on {estate.hosts[rule.group].address}" for rule in unexplained}
    if certain := [f"{lines[rule]}, from {listing(places)}" for rule, places in given.items() if places]:
        blockers.add(
            BlockedError(
                "Terraform still has an inline rule for the old group after the run's edits, through a variable",
                f"{_KEEP_THE_RULE} Have the variable give that rule no longer. Or use `strategy: adopt`.",
                details=certain,
            )
        )
    # Its value may come from Pulumi, and follow the move.
    unsure = [lines[rule] for rule, places in given.items() if not places]
    return [f"The old group is not deleted while an expression gives these rules: {listing(unsure)}."] if unsure else []


def _inline(handover: Handover) -> Iterator[Rule]:
    """The live rules for an old group that other groups' inline rules have, or will have."""
    rules = (each.rule for each in handover.rules if each.id and side(each.rule) in handover.inline)
    return (rule for rule in rules if rule.peer in handover._ids())


def _not_moved(handover: Handover, estate: Estate) -> list[str]:
    """The addresses that use an old group and are not handed over. They have a blocker of their own."""
    ids, taken = set(handover._ids()), {each.rule.identity for each in handover.rules}
    return [
        *users_in_terraform(ids, estate),
        *(address for rule, address in estate.standalone.items() if rule.names(ids)),
        *(
            host.address
            for group, host in estate.hosts.items()
            if any(rule.peer in ids for rule in estate.inline_in_state(group) - taken)
        ),
    ]


def _not_edited(handover: Handover, estate: Estate) -> Iterator[Rule]:
    for rule in _inline(handover):
        host = estate.hosts[rule.group]
        block = estate.block_of(host) if Address.parse(host.address).is_root_resource else None
        if not block or rule.direction in block.attributes():
            yield rule


def _computed(handover: Handover, estate: Estate) -> Iterator[Rule]:
    """Those in Terraform's state that no block spells out, and that an expression may give."""
    not_pulumis = {each.rule for each in handover.rules if each.by_hand}
    for rule in _inline(handover):
        block = estate.block_of(estate.hosts[rule.group])
        if block and rule in not_pulumis and rule.identity in estate.inline_in_state(rule.group):
            spelt = {e.peer for nested in block.blocks(rule.direction) for e in estate.rules_in(nested, rule.group)}
            if rule.peer not in spelt and (COMPUTED in spelt or block.blocks("dynamic")):
                yield rule


def _variables_with(root: Root, group: str) -> list[str]:
    files = [path for path in var_files_of(root) if group.encode() in path.read_bytes()]
    return [*(path.name for path in files), *(f"`vars.{k}`" for k, v in root.spec.vars.items() if group in str(v))]


def _root_block(address: str) -> str:
    words = without_keys(address).split(".")
    return ".".join(words[: 3 if words[0] == "data" else 2])
