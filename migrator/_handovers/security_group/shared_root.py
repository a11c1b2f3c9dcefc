"""A group in code that serves several environments. Only its name and ids may differ between them."""

from dataclasses import replace

from migrator._handovers.security_group.handover import Handover
from migrator._handovers.security_group.in_terraform import Estate, estate_of
from migrator._hcl.edits import set_attribute
from migrator._owners.pulumi.inputs import PulumiStack
from migrator._owners.pulumi.stack import open_stack
from migrator._owners.pulumi.state import label_of
from migrator._owners.pulumi.steps.base import PulumiStep
from migrator._owners.terraform.address import Address
from migrator._owners.terraform.editor.root_editor import RootEditor
from migrator._words import listing
from migrator.sdk import BlockedError, Run


def fit_for_sharing(editor: RootEditor, handover: Handover) -> None:
    run, shared, root, module, result = editor.run, editor.shared, editor.root, editor.module, editor.result
    if handover.strategy == "replace":
        raise BlockedError(
            f"{root.path} also serves {listing(shared.others)}, where closing the old group would shut users out",
            "Use `strategy: adopt`, which works on shared code.",
        )
    added = {change.target for change in result.changes}
    described = _described(handover, estate_of(handover, module, root.state()))
    recorded = run.manifest.recall_by_environment(run.step_id)
    for name, facts in recorded.items():
        written = facts.get("written", {}) if name in shared.others else {}
        differences = [
            f"{name} has: {line}" for key in written for line in written[key] if line not in described.get(key, [])
        ]
        differences += [
            f"only here: {line}" for key in written for line in described.get(key, []) if line not in written[key]
        ]
        if differences or (added and name in shared.others):
            raise BlockedError(
                f"the code in {root.path} was written for {name}, where the group or its rules differ from these",
                "Make the environments alike, or rewrite those blocks with variables, at the same addresses. Do not "
                f"take them out: if {name} has applied them, its next apply would delete the group.",
                details=differences or [f"would be added: {each}" for each in sorted(added)],
            )
    own = run.recall().get("written", {})
    result.facts["written"] = own or {
        key: lines for key, lines in described.items() if key in added or (added and key == "rules")
    }
    for group in handover.groups:
        (block,) = module.blocks(*Address.parse(group.address).block)
        if group.address in added:
            set_attribute(block, "name", shared.expression(group.name))
        elif shared.add_own(block, "name", group.name):
            result.did("set", group.address, "name")


def _described(handover: Handover, estate: Estate) -> dict[str, list[str]]:
    """In words that hold no id, where the root has a reference for it."""
    lines = []
    for held in handover.rules:
        group, peer = (estate.reference(each) or each for each in (held.rule.group, held.rule.peer))
        lines.append(
            f"{replace(held.rule, peer=peer)} on {group} {[held.rule.description, *sorted(held.tags.items())]}"
        )
    groups = {
        each.address: [f"{each.address} {[each.description, *sorted(each.tags.items())]}"] for each in handover.groups
    }
    return groups | {"rules": sorted(lines)}


def check_other_stacks(run: Run, own: PulumiStack, handover: Handover, has_dropped: bool) -> None:
    """A program that drops a group deletes it in each stack that has not retained it."""
    labels = {label_of(urn) for urn in handover.resources}
    for name, other in run.playbook.others().items() if labels else ():
        step = listed.peek(PulumiStep) if (listed := other.step(run.step_id)) else None
        if not step or step.pulumi.dir != own.dir or step.pulumi.stack == own.stack:
            continue
        remedy = (
            f"Run `pulumi up` in {name} with the program that retains the group, before that which drops it merges."
        )
        try:
            held = open_stack(run, step.pulumi).state().resources.values()
        except BlockedError as error:
            run.warn(f"The program also serves {name}, which was not read: {error.message}. {remedy}")
            continue
        exposed = [label_of(each.urn) for each in held if label_of(each.urn) in labels and not each.is_retained]
        message = f"program also serves {name}, where dropping the group would delete it"
        if exposed and has_dropped:
            raise BlockedError(f"this {message}", remedy, details=exposed)
        if exposed:
            run.warn(f"The {message}. {remedy}")
