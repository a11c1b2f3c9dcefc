"""The update that a run and a rollback both make."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

from pydantic import Field

from migrator._errors import MigratorError, VerifyFailed
from migrator._owners.pulumi import gate
from migrator._owners.pulumi.canary.base import CanaryStep, canary_step_for
from migrator._owners.pulumi.canary.run_state import RunStates
from migrator._owners.pulumi.inputs import ExpectedChange
from migrator._owners.pulumi.preview import Planned, Preview
from migrator._owners.pulumi.records import MadeChange, StackUndo
from migrator._owners.pulumi.steps.base import PulumiStep, expectations_as_meant
from migrator.sdk import (
    Blocked,
    Change,
    Check,
    Deferred,
    Done,
    LoadedPlaybook,
    Needed,
    Observation,
    Reach,
    Run,
    Unchecked,
    fault_point,
)


@dataclass(frozen=True, kw_only=True)
class _PreviewToApply(Needed):
    preview: Preview


class GatedUpdate(PulumiStep):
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
            return self._deferred(stack.unsettled_by)
        stack.require_idle()
        preview = stack.preview()
        expect = expectations_as_meant(stack, self.expect, preview.changes)
        if self.unrelated == "leave":
            wanted = [each.urn for each in preview.changes if self._wants(each, expect)]
            if len(wanted) < len(preview.changes):
                preview = stack.preview(wanted) if wanted else Preview([])
        gate.refuse_unexpected(stack.label, preview.changes, expect)
        outputs = {"changed_at": run.record.outputs.get("changed_at", 0)}
        restoring = states.changes() if (states := self._canary_states(run)) else []
        if preview.changes or restoring:
            stack.unsettle()
            made = [MadeChange(each.action, each.urn) for each in preview.changes if not each.is_bookkeeping]
            changes = [*map(gate.as_change, preview.changes), *restoring]
            return _PreviewToApply(changes, StackUndo(changes=made), preview=preview)
        if run.first_unapplied and self.expect:
            # A command or a person may yet bring about what this step expects.
            stack.unsettle()
            return self._deferred(run.first_unapplied)
        if states and run.mode == "run":
            # Nothing differs. This only records that what was saved no longer binds.
            states.restore()
        if not run.dry and (unchecked := self._verify(run)):
            return replace(unchecked, outputs=outputs)
        return Done(f"the preview of {stack.label} holds nothing for this step", outputs=outputs)

    def apply(self, run: Run, needed: Needed) -> Mapping[str, Any]:
        assert isinstance(needed, _PreviewToApply)
        stack, states = self._stack(run), self._canary_states(run)
        stack.back_up(stack.state())
        if states:
            states.save(needed.preview.changes)
        try:
            if needed.preview.changes:
                stack.up(needed.preview)
        except MigratorError:
            if states:
                # The update's own error says more. What is left unrestored, the next attempt finds.
                with suppress(MigratorError):
                    states.restore()
            raise
        fault_point("stack updated")
        restored = states.restore() if states else []
        if unchecked := self._verify(run):
            run.note_unchecked(unchecked.reason)
        if restored:
            # The provider's next update goes by the `status` in the state. A refresh before `verify` would blind it.
            stack.refresh(restored)
        reached_aws = any(gate.as_change(each).reach is Reach.CLOUD for each in needed.preview.changes)
        return {"changed_at": time.time() if reached_aws else run.record.outputs.get("changed_at", 0)}

    def _deferred(self, step_id: str) -> Deferred:
        return Deferred(f'its preview depends on what happens at "{step_id}"', [*map(gate.at_most, self.expect)])

    def _canary_step(self, playbook: LoadedPlaybook) -> CanaryStep | None:
        """Only a playbook that has a step for the canaries is known to have credentials for them."""
        if isinstance(self.verify, CanaryStep) and self.verify.pulumi._key() == self.pulumi._key():
            return self.verify
        return canary_step_for(playbook, self.pulumi)

    def _canary_states(self, run: Run) -> RunStates | None:
        step = self._canary_step(run.playbook)
        return RunStates(run, step) if step else None

    def is_incidental(self, change: Change) -> bool:
        """Pulumi's own bookkeeping: components, and the versions of providers. And a canary put back as it was."""
        if change.action in ("start", "stop"):
            return True
        return change.reach is Reach.STATE and change.action not in ("forget", "import")

    def _wants(self, change: Planned, expect: Sequence[ExpectedChange]) -> bool:
        return not change.is_bookkeeping and any(gate.allows(each, change) for each in expect)

    def _verify(self, run: Run) -> Unchecked | None:
        found = self.verify.observe(run) if self.verify else None
        if isinstance(found, Blocked):
            raise VerifyFailed(
                f"Pulumi has nothing more to change, but {found.reason}", found.remedy, details=found.details
            )
        return found if isinstance(found, Unchecked) else None
