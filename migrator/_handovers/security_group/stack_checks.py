"""What a stack's config, canaries and preview must be like before it gives up some groups."""

from collections.abc import Collection, Mapping, Sequence

from migrator._handovers.security_group import in_pulumi
from migrator._handovers.security_group.handover import Handover
from migrator._owners.pulumi import gate
from migrator._owners.pulumi.canary.diagnosis import CANARY, Declared, is_repairable, repairable
from migrator._owners.pulumi.inputs import ExpectedChange
from migrator._owners.pulumi.preview import Preview
from migrator._owners.pulumi.stack import Stack
from migrator._owners.pulumi.steps.base import require_releasable
from migrator._resources.types import EXCLUSIVE_RULES, RULE_TYPES, SECURITY_GROUP
from migrator.sdk import BlockedError, Blockers

# For a group that was not found, or canaries that were not read: what might be theirs is not called unexpected.
ANY_DEPARTURE = [
    ExpectedChange(resource="*", type=kind, action=action)
    for kind in (*SECURITY_GROUP.pulumi, *RULE_TYPES, *EXCLUSIVE_RULES.pulumi)
    for action in ("forget", "delete")
]
ANY_NEW_CANARY = [ExpectedChange(resource="*", type=CANARY, action="create")]


def check_config_keys(stack: Stack, ids: Mapping[str, str], blockers: Blockers) -> None:
    """`ids` has for each key its group's id, if that is known. Raises only if the config cannot be read."""
    pulumi = stack.with_copy_of_config()
    config = pulumi.config()
    for key, group in ids.items():
        value = config.get(stack.project.qualified(key), "")
        if value == "":
            try:
                # On the copy, as `pulumi.config` will.
                pulumi.set_config({key: group or "sg-0"})
            except BlockedError as error:
                message = f"Pulumi cannot set the key {key} in the config of {stack.label}"
                blockers.add(BlockedError(message, "Choose another `config_key`.", details=error.details, about=key))
        elif value != group and (group or not str(value).startswith("sg-")):
            blockers.add(
                BlockedError(
                    f"the config of {stack.label} has a value for {key} already, which is not the group's id",
                    "Choose a `config_key` that the program does not read yet.",
                    about=key,
                )
            )


def check_canaries(
    stack: Stack, canaries: Sequence[Declared], causes: Sequence[str], failures: Collection[str], blockers: Blockers
) -> list[Declared]:
    """Returns those that will be created again."""
    with blockers.collect():
        repairable(canaries, causes, failures)
    broken = [each for each in canaries if each.is_broken and is_repairable(each, causes, failures)]
    with blockers.collect():
        require_releasable(stack, [each.urn for each in broken])
    return broken


def refuse_unrelated(stack: Stack, preview: Preview, handover: Handover, widened: Sequence[ExpectedChange]) -> None:
    expected = [*in_pulumi.moves(handover), *in_pulumi.departures(handover), *widened]
    # A change to IAM belongs to the handover only if it comes with the program that drops the group.
    if not any(step.is_declared and step.urn in handover.resources for step in preview.steps):
        expected += in_pulumi.iam_changes(stack.state(), [])
    gate.refuse_unexpected(stack.label, preview.changes, expected)
