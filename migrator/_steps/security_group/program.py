"""The pauses at which a person changes the Pulumi program, which is never edited for them."""

import json
from collections.abc import Mapping
from typing import ClassVar, Literal

from pydantic import Field

from migrator._engine.context import Run
from migrator._engine.observations import Done, Observation
from migrator._engine.step import Boundary
from migrator._errors import PausedError
from migrator._files import relative
from migrator._steps.pulumi import gate
from migrator._steps.pulumi.base import PulumiStep
from migrator._steps.pulumi.inputs import ExpectedChange
from migrator._steps.pulumi.stack import Stack
from migrator._steps.security_group import in_pulumi
from migrator._steps.security_group.base import HandoverStep
from migrator._steps.terraform.base import TerraformStep
from migrator._tools.pulumi.cli import Preview
from migrator._tools.pulumi.state import label_of
from migrator._words import listing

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
        if lines:
            stack.unsettle()
            raise PausedError(message, f"{merge}No `pulumi up` is needed: run the same command again.", details=lines)
        if unmerged and (self.handover.resources or self.until == "dropped"):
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

    def _in_the_same_pull_request(self, run: Run) -> str:
        message, lines = self._to_do(run, self._stack(run))
        return f"With these edits, {message}: {'; '.join(lines)}." if lines else ""

    def _to_do(self, run: Run, stack: Stack) -> tuple[str, list[str]]:
        handover = self.handover
        ids = self._ids_in_terraform(self._root(run))
        preview = stack.preview_supposing(handover._config(ids))
        declared = [step for step in preview.steps if step.urn in handover.resources and step.is_declared]
        declared.sort(key=lambda step: step.urn)
        if self.until == "retained":
            option = _SPELLINGS.get(stack.project.runtime, _ANY_LANGUAGE)[0]
            message = (
                f"in the program of {stack.label}, add {option} to these resources, so that no `up` can delete them"
            )
            return message, [_located(run, stack, step.urn) for step in declared if not step.retained_by_program]
        lines = [f"remove {_located(run, stack, step.urn)}" for step in declared]
        lines += self._rewirings(stack, preview, ids, still_declared=bool(declared))
        if not lines:
            gate.refuse_unexpected(stack.label, preview.changes, [*self.expect, *in_pulumi.departures(handover)])
        return f"in the program of {stack.label}, let go of what Terraform now holds", lines

    def _rewirings(self, stack: Stack, preview: Preview, ids: Mapping[str, str], still_declared: bool) -> list[str]:
        lines = []
        given = {step.urn: json.dumps(step.inputs) for step in preview.steps if step.is_declared}
        for group in self.handover.groups:
            must_move = self.handover.strategy == "replace"
            naming = [urn for urn in self.handover.users if group.id in given.get(urn, "")]
            if naming and (must_move or still_declared):
                new = ids.get(group.id, f"the id of {group.address}")
                source = f"{_config_expression(stack, group.config_key)}, which is {new}" if group.config_key else new
                lines.append(f"in place of the group's id, give {listing(map(label_of, naming), most=20)} {source}")
        if self.handover.strategy == "replace" and ids and not lines:
            accepted = [*ids.values(), "[secret]"]
            astray = [
                urn for urn in self.handover.users if urn in given and not any(each in given[urn] for each in accepted)
            ]
            lines += [f"give {label_of(urn)} the new group, {listing(ids.values())}" for urn in astray]
        return lines


def _config_expression(stack: Stack, whole: str) -> str:
    space, _, key = whole.rpartition(":")
    template = _SPELLINGS.get(stack.project.runtime, _ANY_LANGUAGE)[1]
    return template.format(space=json.dumps(space) if space else "", key=key, whole=whole)


def _located(run: Run, stack: Stack, urn: str) -> str:
    """With the place at which the last `up` saw it declared."""
    resource = stack.state().resources.get(urn)
    file, _, line = (resource.entry.get("sourcePosition", "") if resource else "").partition("#")
    if not file.startswith("project:///"):
        return label_of(urn)
    path = relative(stack.spec.dir / file.removeprefix("project:///"), run.folder)
    return f"{label_of(urn)} ({path}:{line.partition(',')[0]})"
