"""The pauses at which a person changes the Pulumi program, which is never edited for them."""

import json
import re
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import Field

from migrator._files import relative
from migrator._handovers.security_group import in_pulumi
from migrator._handovers.security_group.handover import HandoverStep
from migrator._handovers.security_group.shared_root import check_other_stacks
from migrator._owners.pulumi import gate
from migrator._owners.pulumi.inputs import ExpectedChange
from migrator._owners.pulumi.preview import UNKNOWN, Planned, Preview
from migrator._owners.pulumi.rollback import allow_update, plan_put_back
from migrator._owners.pulumi.stack import Stack
from migrator._owners.pulumi.state import label_of
from migrator._owners.pulumi.steps.base import PulumiStep
from migrator._owners.terraform.steps.base import TerraformStep
from migrator._words import listing
from migrator.sdk import BlockedError, Boundary, Done, Observation, PausedError, RollbackPlan, Run

# By runtime: the option that retains, and the expression that reads a key of the config.
_SPELLINGS = {
    "python": ("`opts=pulumi.ResourceOptions(retain_on_delete=True)`", '`pulumi.Config({space}).require("{key}")`'),
    "nodejs": ("`{ retainOnDelete: true }`", '`new pulumi.Config({space}).require("{key}")`'),
    "go": ("`pulumi.RetainOnDelete(true)`", '`config.Require(ctx, "{whole}")`'),
    "dotnet": ("`new CustomResourceOptions { RetainOnDelete = true }`", '`new Config({space}).Require("{key}")`'),
    "java": (
        "`CustomResourceOptions.builder().retainOnDelete(true).build()`",
        '`ctx.config({space}).require("{key}")`',
    ),
    "yaml": ("`options: {retainOnDelete: true}`", "`${{{whole}}}`"),
}
_UNREADABLE = ("[secret]", UNKNOWN)
_ANY_LANGUAGE = ("the option `retainOnDelete`", "the config key `{whole}`")


class SecurityGroupAwaitProgram(PulumiStep, TerraformStep, HandoverStep, Boundary):
    """Say how the Pulumi program must change, and pause until a preview shows that it has. It ends a stage.

    In a git repository, the program must also be the same on the default branch.
    """

    uses = "security_group.await_program"
    outputs: ClassVar = {}

    until: Literal["retained", "dropped"] = Field(
        description="What the program must have done with the groups and rules. Having dropped them counts for both."
    )
    expect: list[ExpectedChange] = Field(
        default=[], description="What else the preview may hold once they are dropped."
    )

    def observe(self, run: Run) -> Observation:
        stack = self._stack(run)
        message, lines = self._to_do(run, stack)
        branch, unmerged = stack.unmerged()
        merge = f"Merge that into {branch}, and pull. " if branch else ""
        if self.until == "dropped":
            check_other_stacks(run, self.pulumi, self.handover, has_dropped=not lines)
        if lines:
            stack.unsettle()
            raise PausedError(message, f"{merge}No `pulumi up` is needed: run the same command again.", details=lines)
        if unmerged and (self.handover.resources or self.until == "dropped"):
            steps = self._preview(run, stack).steps if self.until == "retained" else []
            if any(step.urn in self.handover.resources and not step.is_declared for step in steps):
                stack.unsettle()
                raise PausedError(
                    f"do not merge this yet: the program here drops what {branch} may not retain",
                    "An `up` of that program, and then of this one, would delete it. Put this change aside, and run "
                    "the same command again with the program that still declares the group.",
                    details=unmerged,
                )
            if not stack.supposes_merge():
                stack.unsettle()
                raise PausedError(
                    f"the program of {stack.label} is right, but these files are not the same on {branch}",
                    "Commit them with the manifest, merge them, pull, and run the same command again.",
                    details=unmerged,
                )
        return Done(
            f"the program of {stack.label} "
            + ("would delete none of them" if self.until == "retained" else "has let go")
        )

    def plan_rollback(self, rollback: RollbackPlan) -> None:
        """From this pause on, a colleague's `up` may have let go of the group and moved its users."""
        plan_put_back(rollback, self.pulumi, list(self.handover.resources))
        allow_update(rollback, self.pulumi, in_pulumi.moves(self.handover))

    def pull_request_note(self, run: Run) -> str:
        message, lines = self._to_do(run, self._stack(run))
        return f"With these edits, {message}: {'; '.join(lines)}." if lines else ""

    def _preview(self, run: Run, stack: Stack) -> Preview:
        return stack.preview_supposing(self.handover._config(self._ids_in_terraform(self._root(run))))

    def _to_do(self, run: Run, stack: Stack) -> tuple[str, list[str]]:
        handover = self.handover
        ids = self._ids_in_terraform(self._root(run))
        preview = self._preview(run, stack)
        declared = [step for step in preview.steps if step.urn in handover.resources and step.is_declared]
        declared.sort(key=lambda step: step.urn)
        if self.until == "retained":
            option = _SPELLINGS.get(stack.project.runtime, _ANY_LANGUAGE)[0]
            message = (
                f"in the program of {stack.label}, add {option} to these resources, so that no `up` can delete them"
            )
            return message, [_located(run, stack, step) for step in declared if not step.retained_by_program]
        lines = [f"remove {_located(run, stack, step)}" for step in declared]
        lines += self._rewirings(stack, preview, ids, still_declared=bool(declared))
        if not lines:
            gate.refuse_unexpected(stack.label, preview.changes, [*self.expect, *in_pulumi.departures(handover)])
            self._refuse_more_than_a_move(stack, preview, ids)
        return f"in the program of {stack.label}, let go of what Terraform now holds", lines

    def _refuse_more_than_a_move(self, stack: Stack, preview: Preview, ids: Mapping[str, str]) -> None:
        """The gate goes by the names of inputs, and the one with the group also has subnets and other groups."""
        ours = in_pulumi.moves(self.handover)
        widened = [each for each in self.expect if each not in ours]
        further = []
        for step in gate.unexpected_changes(preview.changes, widened):
            held = stack.state().resources.get(step.urn) if step.urn in self.handover.users else None
            pairs = [(held.inputs.get(name), step.inputs.get(name)) for name in step.attributes] if held else []
            readable = [(old, new) for old, new in pairs if not any(each in str(new) for each in _UNREADABLE)]
            if any(_canonical(old, ids) != _canonical(new, ids) for old, new in readable):
                further.append(step)
        if further:
            raise BlockedError(
                f"the program of {stack.label} changes more of these than the group's id",
                "Make that change separately, or allow it under `expect`.",
                details=[f"{label_of(step.urn)} ({', '.join(step.attributes)})" for step in further],
            )

    def _rewirings(self, stack: Stack, preview: Preview, ids: Mapping[str, str], still_declared: bool) -> list[str]:
        lines = []
        given = {step.urn: json.dumps(step.inputs) for step in preview.steps if step.is_declared}
        given |= {f"the output {name}": json.dumps(value) for name, value in preview.outputs.items()}
        labels = {name: label_of(name) if name.startswith("urn:") else name for name in given}
        users = [*self.handover.users, *(name for name in given if not name.startswith("urn:"))]
        for group in self.handover.groups:
            must_move = self.handover.strategy == "replace"
            naming = [labels[name] for name in users if group.id in given.get(name, "")]
            if naming and (must_move or still_declared):
                new = ids.get(group.id, f"the id of {group.address}")
                source = f"{_config_expression(stack, group.config_key)}, which is {new}" if group.config_key else new
                lines.append(f"use {source}, in place of the group's id in {listing(naming, most=20)}")
        if self.handover.strategy == "replace" and ids and not lines:
            accepted = [*ids.values(), *_UNREADABLE]
            astray = [
                urn for urn in self.handover.users if urn in given and not any(each in given[urn] for each in accepted)
            ]
            lines += [f"give {label_of(urn)} the new group, {listing(ids.values())}" for urn in astray]
        return lines


def _config_expression(stack: Stack, whole: str) -> str:
    space, _, key = whole.rpartition(":")
    template = _SPELLINGS.get(stack.project.runtime, _ANY_LANGUAGE)[1]
    return template.format(space=json.dumps(space) if space else "", key=key, whole=whole)


def _located(run: Run, stack: Stack, step: Planned) -> str:
    file, _, line = step.position.partition("#")
    if not file.startswith("project:///"):
        return label_of(step.urn)
    path = relative(stack.spec.dir / file.removeprefix("project:///"), run.folder)
    return f"{label_of(step.urn)} ({path}:{line.partition(',')[0]})"


def _canonical(value: Any, ids: Mapping[str, str]) -> Any:
    """With new ids in place of old, and in no order."""
    if isinstance(value, dict):
        return sorted(f"{key}={_canonical(item, ids)}" for key, item in value.items() if key != "__defaults")
    if isinstance(value, list):
        return sorted(str(_canonical(item, ids)) for item in value)
    return re.sub(r"sg-\w+", lambda found: ids.get(found[0], found[0]), value) if isinstance(value, str) else value
