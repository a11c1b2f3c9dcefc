"""Keeps canaries running, or stopped, through a `pulumi up`.

The AWS provider stops a canary to update it, and starts it again only if the program has `startCanary` and nothing
fails in between. So each one's state is saved in the checkpoint before the update, and restored after it.
"""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from migrator._owners.pulumi.canary.base import CanaryStep
from migrator._owners.pulumi.canary.diagnosis import CANARY, has_other_state
from migrator._owners.pulumi.preview import Planned
from migrator._owners.pulumi.state import type_of
from migrator._resources.synthetics import Canary
from migrator.sdk import Change, Reach, Run, StepFailed, UndoRecord, fault_point

# The output of a survey that says, by URN, whether each canary ran.
SURVEYED = "canaries_running"


@dataclass(frozen=True)
class _Saved:
    id: str
    stack: str
    urn: str
    running: bool


class _StatesUndo(UndoRecord):
    canaries_saved: list[_Saved] = []
    # The ids of those that no longer bind, since a record's lists only grow.
    canaries_restored: list[str] = []


def expected_states(run: Run, stack: str) -> dict[str, bool]:
    """By URN, whether a canary ran when this run last surveyed it or began to update it."""
    found: dict[str, bool] = {}
    for record in run.records.values():
        saved = record.undo_record(_StatesUndo).canaries_saved
        found |= record.outputs.get(SURVEYED, {})
        found |= {each.urn: each.running for each in saved if each.stack == stack}
    return found


class RunStates:
    """For the update that is at work."""

    def __init__(self, run: Run, step: CanaryStep) -> None:
        self._run = run
        self._step = step
        self._stack = step._stack(run)

    def save(self, changes: Sequence[Planned]) -> None:
        updates = {e.urn: e for e in changes if type_of(e.urn) == CANARY and e.action in ("update", "replace")}
        # What an earlier attempt has saved stands: the canary may be as that attempt left it.
        unrestored, saved = {each.urn for each in self._unrestored()}, []
        for urn, live in self._live(updates).items():
            if "startCanary" in updates[urn].attributes:
                running = bool(updates[urn].inputs.get("startCanary"))
            elif urn in unrestored or live.state == "ERROR" or self._stack.state().resources[urn].failed_to_start:
                continue
            else:
                running = live.is_running
            saved.append(_Saved(uuid.uuid4().hex, self._stack.spec.stack, urn, running))
        if saved:
            self._run.record_undo(_StatesUndo(canaries_saved=saved))

    def changes(self) -> list[Change]:
        """What an attempt that was cut off has left to restore."""
        return [
            Change("start" if running else "stop", f"canary {live.name}", Reach.CLOUD, "as it was before the update")
            for live, running in self._differing().values()
        ]

    def restore(self) -> list[str]:
        """Returns the URNs of those that it has started or stopped."""
        differing = self._differing()
        for live, running in differing.values():
            if not live.is_under_way:
                self._run.progress(f"{'starting' if running else 'stopping'} the canary {live.name} again")
                self._step._synthetics(self._run).set_running(live.name, running)
                fault_point("canary state restored")
        if differing:
            # For a moment after the call, a canary may still show the state that it is leaving.
            wanted = {live.name: running for live, running in differing.values()}
            self._step._settled(self._run, wanted, lambda e: e.is_under_way or has_other_state(e, wanted[e.name]))
            if left := [live.condition for live, _ in self._differing().values()]:
                raise StepFailed(
                    "a canary is not back in the state that it had before the update",
                    "Start or stop it yourself, or put the cause right. Then run the same command again.",
                    details=left,
                )
        if unrestored := self._unrestored():
            self._run.record_undo(_StatesUndo(canaries_restored=[each.id for each in unrestored]))
        return list(differing)

    def _unrestored(self) -> list[_Saved]:
        """This step's, and in a rollback also those of the run that it undoes."""
        original = self._run.original_records()
        undone = [] if self._run.step_id in original else original.values()
        records = [each.undo_record(_StatesUndo) for each in (*undone, self._run.record)]
        restored = {each for record in records for each in record.canaries_restored}
        saved = (each for record in records for each in record.canaries_saved)
        return [each for each in saved if each.stack == self._stack.spec.stack and each.id not in restored]

    def _differing(self) -> dict[str, tuple[Canary, bool]]:
        wanted = {each.urn: each.running for each in self._unrestored()}
        return {
            urn: (live, wanted[urn])
            for urn, live in self._live(wanted).items()
            if live.is_under_way or has_other_state(live, wanted[urn])
        }

    def _live(self, urns: Iterable[str]) -> dict[str, Canary]:
        names = {urn: held.id for urn in urns if (held := self._stack.state().resources.get(urn))}
        live = self._step._settled(self._run, set(names.values())) if names else {}
        return {urn: live[name] for urn, name in names.items() if name in live}
