"""Finds security groups, their rules and their users in AWS and in both tools, and blocks what cannot end well."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from migrator._engine.context import Run
from migrator._engine.observations import Done, Observation
from migrator._errors import BlockedError
from migrator._report.model import Ownership, Reach
from migrator._steps.aws import AwsStep
from migrator._steps.canary.diagnosis import CANARY, declared_canaries, repairable
from migrator._steps.canary.steps import known_failures
from migrator._steps.pulumi import gate
from migrator._steps.pulumi.base import find, require_releasable, stack_bindings
from migrator._steps.pulumi.inputs import ExpectedChange
from migrator._steps.pulumi.stack import Stack, open_stack
from migrator._steps.security_group import in_pulumi
from migrator._steps.security_group.discovery import Discovery
from migrator._steps.security_group.handover import Handover
from migrator._steps.security_group.in_terraform import Estate
from migrator._steps.security_group.inputs import Request, is_group_id
from migrator._steps.security_group.writer import Writer
from migrator._steps.terraform.base import TerraformStep
from migrator._steps.terraform.root import Root
from migrator._steps.terraform.work import Work
from migrator._tools.aws import Arn
from migrator._tools.ec2 import Ec2
from migrator._tools.pulumi.state import name_of
from migrator._tools.synthetics import Synthetics
from migrator._words import count, listing


class SecurityGroupSurvey(TerraformStep, AwsStep, Request):
    """Find security groups, their rules in every form, and their users, and work out how Terraform takes them over.

    It only reads. It blocks on a locked stack, pending operations, a protected resource, an unrelated change in the
    preview, and a result that would mix inline and standalone rules.
    """

    uses = "security_group.survey"
    reach = Reach.NOTHING
    outputs: ClassVar = {
        "handover": "All that it found, for the other `security_group` steps.",
        "addresses": "The addresses of the groups, and of those that have a rule for one.",
        "resources": "For `pulumi.retain` and `pulumi.release`: the URN and id of each group and rule.",
        "canaries": "The URNs of the stack's canaries.",
        "roles": "The roles of those in a VPC.",
        "iam": "For `pulumi.up`: the changes to those roles that are expected.",
        "expect": "For `pulumi.up`: all the changes that are expected.",
    }

    def observe(self, run: Run) -> Observation:
        root, stack = self._root(run), open_stack(run, self.pulumi) if self.pulumi else None
        notes: list[str] = []
        warnings: list[str] = []
        if stack:
            stack.require_idle()
        handover = self._under_way(run, root) or self._discover(run, root, stack, notes, warnings)
        # Written and thrown away, so that whatever would block it does so now.
        Writer(handover, root.module(), root.state(), Work()).write(keep_old_rules=False)
        outputs: dict[str, Any] = {"roles": [], "iam": [], "expect": []}
        if stack:
            handover = self._with_canaries(run, stack, handover, notes)
            outputs = self._expectations(stack, handover)
        found = handover.model_dump(mode="json", exclude_defaults=True)
        run._context.remember(found)
        touched = {each.rule.group for each in handover.rules}
        hosts = [
            each.address for each in root.state().managed("aws_security_group") if each.attributes["id"] in touched
        ]
        outputs |= {"handover": found, "addresses": sorted({*self.address, *hosts})}
        return Done(
            f"found {listing(handover._ids())} and {count(len(handover.rules), 'rule')}",
            outputs=outputs | {"resources": handover.resources, "canaries": handover.canaries},
            notes=notes,
            warnings=warnings,
            owners=list(_owners(handover, root, stack)),
        )

    def _under_way(self, run: Run, root: Root) -> Handover | None:
        """Once Terraform holds a group, AWS and the stack no longer show how things began. The manifest does."""
        recalled = run._context.editor.recall(run._context.step_id)
        handover = Handover.model_validate(recalled) if recalled else None
        if not (handover and any(group.address in root.state().instances for group in handover.groups)):
            return None
        began = [handover.strategy, *(f"{group.given} as {group.address}" for group in handover.groups)]
        if began != [self.strategy, *map(" as ".join, zip(self.group, self.address, strict=True))]:
            raise BlockedError(
                f"a handover under this name has begun, with other inputs: {', '.join(began)}",
                "Put them back. For another handover, give the playbook a new `name`.",
            )
        keys = self.config_key or [""] * len(self.group)
        groups = [each.model_copy(update={"config_key": key}) for each, key in zip(handover.groups, keys, strict=True)]
        return handover.model_copy(update={"groups": groups})

    def _discover(self, run: Run, root: Root, stack: Stack | None, notes: list[str], warnings: list[str]) -> Handover:
        ids = [_id_of(name, stack) for name in self.group]
        if len(set(ids)) < len(ids):
            raise BlockedError("`group` names one group twice", "Name it once.")
        claims = in_pulumi.claims(stack.state(), ids) if stack else in_pulumi.Claims()
        arn = next(filter(None, (Arn.parse(str(each.outputs.get("arn"))) for each in claims.resources)), None)
        aws = self._connect(run, arn.region, arn.account) if arn else self._connect(run)
        region = (arn.region if arn else self.aws.region or aws.default_region) or ""
        if stack and self.config_key:
            _require_free_keys(stack, dict(zip(self.config_key, ids, strict=True)))
        discovery = Discovery(self, ids, claims, Estate(root.module(), root.state(), {}), Ec2(aws, region or None))
        handover = discovery.handover(region, aws.account(region))
        notes += discovery.notes
        warnings += discovery.warnings
        return handover

    def _with_canaries(self, run: Run, stack: Stack, handover: Handover, notes: list[str]) -> Handover:
        state = stack.state()
        require_releasable(stack, [state.resources[urn] for urn in handover.resources if urn in state.resources])
        preview = stack.preview_supposing(handover._config({}))
        has_canaries = any(CANARY in step.urn for step in preview.steps)
        live = Synthetics(self._connect(run, handover.region), handover.region).canaries() if has_canaries else {}
        canaries = declared_canaries(state, preview.steps, live)
        broken = repairable(canaries, self.canary_causes, known_failures(run, stack))
        require_releasable(stack, [state.resources[each.urn] for each in broken if each.in_state])
        notes += [f"to be created again: {each.live.condition if each.live else each.name}" for each in broken]
        handover = handover.model_copy(update={"canaries": sorted({*handover.canaries, *(e.urn for e in canaries)})})
        expected = [*in_pulumi.moves(handover), *in_pulumi.departures(handover), *self.expect]
        # A change to IAM belongs to the handover only if it comes with the program that drops the group.
        if not any(step.is_declared and step.urn in handover.resources for step in preview.steps):
            expected += in_pulumi.iam_changes(state, [])
        gate.refuse_unexpected(stack.label, preview.changes, expected)
        return handover

    def _expectations(self, stack: Stack, handover: Handover) -> dict[str, Any]:
        return {
            "roles": in_pulumi.canary_roles(stack.state()),
            "iam": _plain(in_pulumi.iam_changes(stack.state(), self.expect)),
            "expect": _plain([*in_pulumi.moves(handover), *in_pulumi.iam_changes(stack.state(), []), *self.expect]),
        }

    def _known_region(self, run: Run) -> str | None:
        found = run._context.editor.recall(run._context.step_id) or run._context.record.outputs.get("handover", {})
        return str(found["region"]) if found else None

    def _bindings(self, run: Run) -> dict[str, str]:
        return super()._bindings(run) | (stack_bindings(open_stack(run, self.pulumi)) if self.pulumi else {})


def _plain(expected: Sequence[ExpectedChange]) -> list[dict[str, Any]]:
    return [each.model_dump(exclude_defaults=True) for each in expected]


def _require_free_keys(stack: Stack, ids: Mapping[str, str]) -> None:
    config = stack.with_copy_of_config().config()
    for key, group in ids.items():
        if config.get(stack.project.qualified(key), "") not in ("", group):
            raise BlockedError(
                f"the config of {stack.label} has a value for {key} already, which is not the group's id",
                "Choose another `config_key`, or remove that one with `pulumi config rm`.",
                about=key,
            )


def _id_of(name: str, stack: Stack | None) -> str:
    groups = stack.state().of_type(in_pulumi.GROUP) if stack else []
    if not stack or (is_group_id(name) and name not in [name_of(each.urn) for each in groups]):
        return name
    return find(stack, name, groups, "security group").id


def _owners(handover: Handover, root: Root, stack: Stack | None) -> Iterator[Ownership]:
    for group in handover.groups:
        before = f"Pulumi ({stack.label})" if stack and group.id in handover.resources.values() else "nobody"
        after = f"Terraform ({group.address})" + (", as a new group" if handover.strategy == "replace" else "")
        yield Ownership(f"security group {group.name} ({group.id})", before, after)
        if others := [each for each in handover.rules if each.rule.peer == group.id != each.rule.group]:
            before = "nobody" if not stack or all(each.by_hand for each in others) else f"Pulumi ({stack.label})"
            yield Ownership(f"{count(len(others), 'rule')} for it on other groups", before, f"Terraform ({root.label})")
