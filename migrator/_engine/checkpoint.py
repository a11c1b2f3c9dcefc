"""The checkpoint: what each step of a run has done so far."""

from datetime import UTC, datetime
from typing import Any, Literal

from migrator._engine.documents import Stored, parse_document
from migrator._engine.program import Outputs, Program, Task
from migrator._report.model import Ownership, Reach, StepReport, StepStatus
from migrator._stores.folder import FolderStore


class StepRecord(Stored):
    name: str
    uses: str
    status: StepStatus = "pending"
    summary: str = ""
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
    # How often each repair has been started since the step last ended, and the one that is under way.
    repairs: dict[str, int] = {}
    repairing: str = ""

    @property
    def finished(self) -> bool:
        return self.status in ("done", "skipped")

    @property
    def has_history(self) -> bool:
        return bool(self.status != "pending" or self.summary or self.repairs or self.reach is not Reach.NOTHING)

    @property
    def went_beyond_files(self) -> bool:
        return self.reach in (Reach.STATE, Reach.CLOUD)

    def results(self) -> Outputs:
        if self.status == "skipped":
            return Outputs(self.outputs, "skipped")
        return Outputs(self.outputs) if self.status == "done" else Outputs(state="partial")

    def report(self, step_id: str) -> StepReport:
        # A step that its `if` left out stays pending, since the condition is judged anew each time.
        status = "skipped" if self.status == "pending" and self.summary else self.status
        return StepReport(step_id, self.name, self.uses, status, self.summary, notes=list(self.notes))


class Checkpoint(Stored):
    format_version: Literal[1] = 1
    playbook: str
    environment: str | None
    status: Literal["running", "interrupted", "done", "failed", "blocked", "paused"] = "running"
    stopped_at: str = ""
    updated_at: str = ""
    steps: dict[str, StepRecord] = {}
    shipped: dict[str, str] = {}


class Journal:
    """A checkpoint and its place in the store. Unless `writes` is set, changes stay in memory."""

    def __init__(self, store: FolderStore, playbook: str, environment: str | None, writes: bool) -> None:
        self.store = store
        self._writes = writes
        self._gone: set[str] = set()
        self._written: dict[str, str] = {}
        stored = store.read()
        self.started = stored is not None
        self._version = stored[1] if stored else None
        remedy = "Restore it from a copy. Without it, a run starts over and repeats `run` steps that lack `done_if`."
        self.checkpoint = (
            parse_document(Checkpoint, stored[0], store.checkpoint, remedy)
            if stored
            else Checkpoint(playbook=playbook, environment=environment)
        )

    def adopt(self, program: Program) -> None:
        """Give every task a record, in the program's order. Records of steps that did something are never dropped."""
        known = self.checkpoint.steps
        self._written = {task.id: task.written_hash for task in program.tasks}
        wanted = {task.id: StepRecord(name=task.name, uses=task.uses) for task in program.tasks}
        ordered: dict[str, StepRecord] = {}
        children: dict[str, dict[str, StepRecord]] = {}
        for key, record in known.items():
            if "." in key:
                children.setdefault(key.partition(".")[0], {})[key] = record
        for step_id, fresh in wanted.items():
            old = known.get(step_id)
            ordered[step_id] = old.model_copy(update={"name": fresh.name}) if old and old.has_history else fresh
            if ordered[step_id].status == "skipped" and ordered[step_id].inputs_hash != self._written[step_id]:
                # The skip was for another step, which had this id before the playbook was edited.
                ordered[step_id].status, ordered[step_id].summary = "pending", ""
            ordered |= children.get(step_id, {})
        gone = {key: old for key, old in known.items() if key not in ordered and old.reach is not Reach.NOTHING}
        self.checkpoint.steps = gone | ordered
        self._gone = set(gone)
        self.checkpoint.shipped |= program.shipped

    def add_child(self, child: Task) -> None:
        """Give a record to a step that the runner adds. Its id is its parent's, a dot, and more."""
        parent, steps = child.id.partition(".")[0], list(self.checkpoint.steps.items())
        if child.id not in self.checkpoint.steps:
            last = max(index for index, (key, _) in enumerate(steps) if key.partition(".")[0] == parent)
            steps.insert(last + 1, (child.id, StepRecord(name=child.name, uses=child.uses)))
            self.checkpoint.steps = dict(steps)

    def skip(self, step_id: str, summary: str) -> None:
        record = self.checkpoint.steps[step_id]
        record.status, record.summary, record.inputs_hash = "skipped", summary, self._written.get(step_id, "")
        self.checkpoint.status, self.checkpoint.stopped_at, self.started = "paused", "", True
        self.save()

    def after(self, step_id: str) -> dict[str, StepRecord]:
        steps = list(self.checkpoint.steps.items())
        return dict(steps[list(self.checkpoint.steps).index(step_id) + 1 :])

    def steps(self) -> list[StepReport]:
        return [record.report(key) for key, record in self.checkpoint.steps.items() if key not in self._gone]

    def close(self) -> None:
        self._writes = False

    def save(self) -> None:
        if self._writes:
            self.checkpoint.updated_at = datetime.now(UTC).isoformat(timespec="seconds")
            self._version = self.store.write(self.checkpoint.model_dump_json(indent=1).encode(), self._version)
