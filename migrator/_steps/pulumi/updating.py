"""The gated update, and the targeted refresh."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pydantic import Field

from migrator._engine.context import Run
from migrator._engine.observations import Blocked, Deferred, Done, Needed, Observation
from migrator._engine.step import Check
from migrator._engine.way_back import WayBack
from migrator._errors import MigratorError, StepFailed
from migrator._report.model import Change, Reach
from migrator._steps.pulumi import gate
from migrator._steps.pulumi.base import PulumiStep, held
from migrator._steps.pulumi.inputs import ExpectedChange, Resources
from migrator._tools.pulumi.cli import Preview
from migrator._tools.pulumi.preview import Planned
from migrator._tools.pulumi.state import label_of


@dataclass(frozen=True, kw_only=True)
class _PreviewToApply(Needed):
    preview: Preview


class PulumiUp(PulumiStep):
    """Preview, and update only if every change is expected. The state is backed up first, and nothing is refreshed.

    The update is held to the preview's saved plan.
    """

    uses = "pulumi.up"
    outputs: ClassVar = {"changed_at": "When this step last changed something live, in seconds since 1970; else 0."}

    expect: list[ExpectedChange] = Field(
        default=[],
        description="The changes that it may make: `{resource, action}`, optionally `type`, `attributes`, `inputs`.",
    )
    unrelated: Literal["block", "leave"] = Field(
        default="block", description="With `leave`, it targets the expected changes, and the others stay pending."
    )
    verify: Check | None = Field(
        default=None, description="Reads the result back. If it does not hold, the step fails, and can be retried."
    )

    def observe(self, run: Run) -> Observation:
        stack = self._stack(run)
        if stack.unsettled_by:
            return Deferred(
                f'its preview depends on what happens at "{stack.unsettled_by}"', [*map(gate.at_most, self.expect)]
            )
        stack.require_idle()
        preview = stack.preview()
        if self.unrelated == "leave":
            wanted = [each.urn for each in preview.changes if self._wants(each)]
            if len(wanted) < len(preview.changes):
                preview = stack.preview(wanted) if wanted else Preview([])
        gate.refuse_unexpected(stack.label, preview.changes, self.expect)
        outputs = {"changed_at": run._context.record.outputs.get("changed_at", 0)}
        if preview.changes:
            stack.unsettle()
            undo = {
                "changes": [
                    {"action": each.action, "urn": each.urn} for each in preview.changes if not each.is_bookkeeping
                ]
            }
            return _PreviewToApply([*map(gate.as_change, preview.changes)], undo, preview=preview)
        if run._context.withheld and self.expect:
            # A command or a person may yet bring about what this step expects.
            stack.unsettle()
            return Deferred(
                f'its preview depends on what happens at "{run._context.withheld}"', [*map(gate.at_most, self.expect)]
            )
        if not run.dry:
            self._verify(run)
        return Done(f"the preview of {stack.label} holds nothing for this step", outputs=outputs)

    def apply(self, run: Run, needed: Needed) -> Mapping[str, Any]:
        assert isinstance(needed, _PreviewToApply)
        stack = self._stack(run)
        stack.back_up(stack.state())
        record = run._context.record
        record.doubts = {
            "stack": stack.label,
            "urns": [each.urn for each in needed.preview.changes if not each.is_bookkeeping],
        }
        run._context.journal.save()
        try:
            stack.pulumi().up(needed.preview)
        except MigratorError:
            stack.look_afresh()
            record.doubts = record.doubts if stack.state().pending else {}
            raise
        stack.look_afresh()
        record.doubts = {}
        self._verify(run)
        reached_aws = any(change.reach is Reach.CLOUD for change in needed.changes)
        return {"changed_at": time.time() if reached_aws else run._context.record.outputs.get("changed_at", 0)}

    def _way_back(self, way: WayBack) -> None:
        from migrator._steps.pulumi.going_back import undo_update

        undo_update(way, self.pulumi, self.expect)

    def _is_incidental(self, change: Change) -> bool:
        """Pulumi's own bookkeeping: components, and the versions of providers."""
        return change.reach is Reach.STATE and change.action not in ("forget", "import")

    def _wants(self, change: Planned) -> bool:
        return not change.is_bookkeeping and any(gate.allows(each, change) for each in self.expect)

    def _verify(self, run: Run) -> None:
        if self.verify and isinstance(found := self.verify.observe(run), Blocked):
            raise StepFailed(
                f"Pulumi has nothing more to change, but {found.reason}", found.remedy, details=found.details
            )


class PulumiRefresh(PulumiStep):
    """Refresh the named resources alone, which gets past any other whose refresh is broken."""

    uses = "pulumi.refresh"
    outputs: ClassVar = {}
    reach = Reach.STATE

    resources: Resources = Field(description="Names or URNs. A URN that is not in the state is passed over.")

    def observe(self, run: Run) -> Observation:
        stack = self._stack(run)
        stack.require_idle()
        if not (resources := held(stack, self.resources)):
            return Done(f"none of them is in the state of {stack.label}")
        stack.unsettle()
        return Needed([Change("refresh", label_of(each.urn), Reach.STATE) for each in resources])

    def apply(self, run: Run, needed: Needed) -> None:
        stack = self._stack(run)
        stack.back_up(stack.state())
        try:
            stack.pulumi().refresh([each.urn for each in held(stack, self.resources)])
        finally:
            stack.look_afresh()

    def _way_back(self, way: WayBack) -> None:
        """The state only says what is so."""
