"""The checkpoint: what each step of a run has done so far."""

import codecs
import hashlib
import re
from typing import Any, Literal

from pydantic import Field

from migrator._engine.documents import Stored, parse_document
from migrator._engine.program import Outputs
from migrator._errors import BlockedError
from migrator._report.model import HistoryEntry, Ownership, Reach, StepReport, StepStatus

LOST_CHECKPOINT = (
    "It was left as it is, as were the backups. Restore it from a copy. Without it, a run starts over, and repeats "
    "`run` steps that lack `done_if`."
)


class StepRecord(Stored):
    name: str
    uses: str
    status: StepStatus = "pending"
    summary: str = ""
    # Its `if` did not hold. It stays pending, since the condition is judged anew each time.
    left_out: bool = False
    # For a rollback's step, whose id is only a number: what kind of step has that id.
    identity: str = ""
    # For a step that was skipped, the hash is of its inputs as written, since their values may not be known.
    inputs_hash: str = ""
    bindings: dict[str, str] = {}
    # Set before `apply` and cleared after it: while it stands, nobody knows how far the step got.
    in_flight: bool = False
    # The furthest that the step has set out to change.
    reach: Reach = Reach.NOTHING
    outputs: dict[str, Any] = {}
    undo: dict[str, Any] = {}
    notes: list[str] = []
    warnings: list[str] = []
    owners: list[Ownership] = []
    # For each precondition that could not be checked, the reason.
    unchecked_conditions: list[str] = []
    # How often each repair has been started since the step last ended, and the one that is under way.
    repairs: dict[str, int] = {}
    repairing: str = ""
    # What the step has given the manifest, which is written only with the next edit.
    facts: dict[str, Any] = {}
    # What an attempt set out to do that must be looked into if it is cut off. The step clears it.
    doubts: dict[str, Any] = {}

    @property
    def finished(self) -> bool:
        return self.status in ("done", "unchecked", "skipped")

    @property
    def has_history(self) -> bool:
        return bool(self.status != "pending" or self.left_out or self.repairs or self.reach is not Reach.NOTHING)

    @property
    def went_beyond_files(self) -> bool:
        return self.reach in (Reach.STATE, Reach.CLOUD)

    def results(self) -> Outputs:
        if self.status == "skipped":
            return Outputs(self.outputs, "skipped")
        return Outputs(self.outputs) if self.finished else Outputs(state="partial")

    def report(self, step_id: str) -> StepReport:
        status = "skipped" if self.status == "pending" and self.left_out else self.status
        return StepReport(step_id, self.name, self.uses, status, self.summary, notes=list(self.notes))


class Checkpoint(Stored):
    # Versions 1 and 2 lack some fields, and are otherwise the same.
    format_version: Literal[1, 2, 3] = 3
    # The hash of an earlier part. With one, this holds only what has changed since.
    follows: str = Field(default="", pattern="^[0-9a-f]*$")
    playbook: str
    environment: str | None
    status: Literal["running", "interrupted", "done", "failed", "blocked", "paused"] = "running"
    stopped_at: str = ""
    updated_at: str = ""
    steps: dict[str, StepRecord] = {}
    # From the start of a rollback, these are the run's steps, and `steps` the rollback's.
    reversing: dict[str, StepRecord] | None = None
    # The steps and files that the rollback leaves as they are.
    kept: list[str] = []
    # How many have been begun. Environments tell them apart by this, since their machines' clocks may differ.
    rollbacks: int = 0
    history: list[HistoryEntry] = []
    shipped: dict[str, str] = {}

    @property
    def run_has_finished(self) -> bool:
        """And no rollback has begun since."""
        return self.status == "done" and self.reversing is None

    def serialised(self) -> bytes:
        self.format_version = 3
        # It is written twice for each step, so what is at its default is left out.
        body = (
            b'{\n "format_version": 3,'
            + self.__pydantic_serializer__.to_json(self, indent=1, exclude_defaults=True)[1:]
        )
        return b'{\n "checksum": "%s",%s' % (_checksum(body), body[1:])


def parse_checkpoint(content: bytes, location: str) -> Checkpoint:
    place = f"the checkpoint in {location}"
    sealed = re.search(rb'\s*"checksum":\s*"(\w*)",', content[:200])
    body = content.replace(sealed[0], b"", 1) if sealed else content
    checkpoint = parse_document(Checkpoint, body, place, LOST_CHECKPOINT)
    if sealed and sealed[1] != _checksum(body):
        raise BlockedError(
            f"{place} has been edited by hand",
            "Take that edit back, and use `migrate skip` instead. To keep it all the same, delete the `checksum` line.",
        )
    if checkpoint.format_version < 3:
        # There a pending step had a summary only if it was left out.
        for record in [*checkpoint.steps.values(), *(checkpoint.reversing or {}).values()]:
            record.left_out = record.status == "pending" and bool(record.summary)
    return checkpoint


def _checksum(body: bytes) -> bytes:
    """An editor's line ends and indentation are no edit."""
    return hashlib.sha256(body.translate(None, b" \t\r\n").removeprefix(codecs.BOM_UTF8)).hexdigest()[:32].encode()
