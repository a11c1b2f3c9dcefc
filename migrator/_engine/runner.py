"""Walks a program's tasks in order: for real, in a dry run, or for one stage's file edits."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import takewhile
from typing import Any

from migrator._engine import resume
from migrator._engine.attempt import Attempt, as_failure, observe
from migrator._engine.context import Context
from migrator._engine.observations import Blocked, Deferred, Done, Needed, Unchecked
from migrator._engine.outcome import Outcome
from migrator._engine.program import NotKnownYet, Outputs, Repair, Task
from migrator._engine.records import StepRecord
from migrator._engine.retry import RetryLoop
from migrator._engine.step import Boundary, Check, EditStep, StateWriter, Step
from migrator._errors import AwaitingMerge, BlockedError, ConflictAhead, MigratorError, PausedError, StoreGone
from migrator._report.model import Change, Event, Reach, StepReport
from migrator._report.results import Report


class WalkEnded(Exception):
    """`prepare` has come to the pause that ends its stage, or a search for blockers to what it cannot know."""


class Runner:
    def __init__(self, context: Context, on_event: Callable[[Event], None]) -> None:
        self._context = context
        self._journal = context.journal
        self._tasks = {task.id: task for task in context.program.steps}
        self._stages = _stages(context)
        self._outcome = Outcome(context, on_event)
        self._results: dict[str, Outputs] = {}
        self._was_finished = self._journal.checkpoint.status == "done"
        self._changed_something = False
        self._met_unfinished = False
        self._pause_passed = ""
        self._stage_ended = False

    def run(self) -> Report:
        self._journal.adopt(self._context.program)
        try:
            resume.verify_checkpoint(self._context, self._focus)
            self._outcome.verified()
            with suppress(WalkEnded):
                for task in self._tasks.values():
                    self._visit(task)
                self._follow_up()
                self._require_edits_kept()
            if self._context.review and not self._context.first_blocked:
                self._context.review.require_same_steps(self._context.program.steps_hash())
            if self._context.mode == "prepare":
                # A further environment needs no edits, but its ids belong in the pull request too.
                self._context.editor.write_manifest()
        except MigratorError as error:
            self._stop(error)
        except KeyboardInterrupt:
            self._outcome.interrupt()
        return self._outcome.close(self._results)

    def _stop(self, error: MigratorError) -> None:
        self._outcome.stop(error, self._results)

    def _require_edits_kept(self) -> None:
        editor = self._context.editor
        editing = [t for t in self._tasks.values() if self._record(t).reach is Reach.FILES or editor.edits_of(t.id)]
        if editing and not self._was_finished:
            self._focus(editing[-1])
            self._context.require_edits_kept()

    def _visit(self, task: Task) -> None:
        self._focus(task)
        record = self._record(task)
        try:
            if not task.enabled(self._results):
                self._results[task.id] = Outputs(state="unneeded")
                self._outcome.not_needed(task)
                return
            unbuilt = record.status == "skipped" and not issubclass(task.kind, StateWriter)
            step = None if unbuilt else task.build(self._results)
        except NotKnownYet as source:
            self._follow_up()
            self._focus(task)
            self._come_to(task)
            self._defer(task, self._outcome.begin(task), Deferred(f'it needs what "{source}" will give'))
            return
        if step and type(step).acts_without_checking(step):
            self._context.acting_without_checking.add(task.id)
        if not issubclass(task.kind, EditStep):
            # A state write that finished earlier cannot stand for what the edits call for now.
            is_explicit = isinstance(step, StateWriter) and (record.status == "skipped" or self._is_due(task, step))
            self._follow_up(step if isinstance(step, StateWriter) and is_explicit else None)
            self._focus(task)
        if step and self._is_due(task, step):
            self._perform(task, step)
        else:
            self._take_as_finished(task)

    def _is_due(self, task: Task, step: Step) -> bool:
        record = self._record(task)
        if record.status == "done" and not self._has_same_inputs(task, step):
            record.status, record.summary = "pending", ""
        if record.status == "unchecked":
            # To `prepare` it is behind the run, like any step that has finished.
            return (self._context.real or self._context).mode != "prepare"
        if record.status != "done":
            return record.status != "skipped"
        if task.recheck and self._context.mode != "prepare":
            return not self._was_finished
        return not self._was_finished and resume.must_look_again(task, self._later[task.id], self._changed_something)

    @cached_property
    def _later(self) -> dict[str, resume.Later]:
        """It stays true, since the walk changes no record that is ahead of it."""
        return resume.what_came_later(self._context)

    @cached_property
    def _groups(self) -> dict[str, list[str]]:
        """For each step that uses a playbook, the ids of the records within it."""
        groups: dict[str, list[str]] = {}
        for key in self._journal.checkpoint.steps:
            group = key
            while group := group.rpartition("/")[0]:
                groups.setdefault(group, []).append(key)
        return groups

    def _has_same_inputs(self, task: Task, step: Step) -> bool:
        return resume.has_same_inputs(self._record(task), task, step, self._context, self._was_finished)

    def _take_as_finished(self, task: Task) -> None:
        record = self._record(task)
        self._results[task.id] = Outputs.of(record)
        if record.facts and not self._context.editor.recall(task.id):
            self._context.editor.remember(task.id, record.facts)
        self._outcome.finished_earlier(task)

    def _follow_up(self, explicit: StateWriter | None = None) -> None:
        """Make the state writes that edit steps called for, in their order, up to the one that `explicit` makes."""
        for batch in list(self._context.follow_ups):
            origin, writer = self._context.follow_ups.pop(batch)
            if explicit and batch == explicit.batch_key():
                return
            (ending, name), kind = writer.follow_up_name, type(writer)
            task = replace(self._tasks[origin], id=f"{origin}.{ending}", name=name, uses=writer.uses, kind=kind)
            self._journal.add_child(task)
            self._focus(task)
            if self._record(task).status == "skipped":
                self._take_as_finished(task)
            else:
                self._perform(replace(task, guards=()), writer)

    def _perform(self, task: Task, step: Step) -> None:
        self._come_to(task)
        record = self._record(task)
        if (self._context.real or self._context).mode == "prepare" and self._left_to_the_run(task, step):
            return
        self._met_unfinished |= not record.finished
        entry = self._outcome.begin(task)
        attempt = Attempt(task, step, self._context, entry)
        recovery = RetryLoop(task, self._context, lambda repair: self._repair(task, repair))
        try:
            if not (record.finished or self._context.first_blocked):
                self._check_guards(task)
            found = recovery.around(partial(attempt.make, partial(self._before_write, task, step)))
        except (BlockedError, PausedError, NotKnownYet) as error:
            self._handle_stop(task, step, entry, error)
            return
        self._conclude(task, step, entry, attempt, found)

    def _conclude(
        self, task: Task, step: Step, entry: StepReport, attempt: Attempt, found: Done | Unchecked | Needed | Deferred
    ) -> None:
        record = self._record(task)
        record.repairs = {}
        if isinstance(found, Deferred):
            self._defer(task, entry, found)
            return
        self._changed_something |= attempt.applied
        if attempt.applied or isinstance(found, Done | Unchecked):
            self._results[task.id] = Outputs(record.outputs)
        else:
            self._withhold(task, record.outputs)
        self._outcome.end(entry, found, attempt.applied)

    def _come_to(self, task: Task) -> None:
        """Before a step that is due."""

    def _before_write(self, task: Task, step: Step, needed: Needed) -> None:
        """It may still stop the step."""

    def _handle_blocker(self, task: Task, step: Step, entry: StepReport, error: BlockedError) -> None:
        raise error

    def _repair(self, failed: Task, repair: Repair) -> None:
        for task in repair.tasks:
            child = replace(task, id=f"{failed.id}.{task.id}", note=" ".join(filter(None, [task.note, failed.note])))
            self._journal.add_child(child)
            self._focus(child)
            if not child.enabled(self._results):
                self._results[child.id] = Outputs(state="unneeded")
                self._outcome.not_needed(child)
            elif self._record(child).finished:
                self._take_as_finished(child)
            else:
                self._perform(child, child.build(self._results))
            # Later steps of the repair know this one by the id that it has in the playbook.
            self._results[task.id] = self._results[child.id]
        self._focus(failed)
        self._outcome.resume(failed)

    def _withhold(self, task: Task, known: dict[str, Any] | None = None) -> None:
        self._met_unfinished = True
        self._context.first_unapplied = self._context.first_unapplied or task.id
        self._results[task.id] = Outputs(known or {}, "partial")

    def _left_to_the_run(self, task: Task, step: Step) -> bool:
        if isinstance(step, Boundary):
            if self._met_unfinished:
                self._end_stage(task, step)
        elif (
            isinstance(step, StateWriter)
            or (isinstance(step, Check) and not self._guards_an_edit(task))
            or (self._stage_ended and task.kind.reach is not Reach.NOTHING and not self._was_made_elsewhere(task))
        ):
            self._withhold(task)
        else:
            return False
        return True

    def _end_stage(self, task: Task, pause: Boundary) -> None:
        """Where another environment has made later edits in shared files, go on to add this one's ids to them."""
        with as_failure(self._context):
            if not self._stage_ended and (request := pause.pull_request_note(self._context)):
                self._outcome.warn(request)
        if not any(
            self._was_made_elsewhere(self._tasks[key]) for key in self._journal.after(task.id) if key in self._tasks
        ):
            raise WalkEnded
        self._stage_ended = True
        self._withhold(task)

    def _was_made_elsewhere(self, task: Task) -> bool:
        return issubclass(task.kind, EditStep) and task.kind.was_made_elsewhere(self._context, task)

    def _guards_an_edit(self, check: Task) -> bool:
        """Whether `prepare` can judge a check, and has a reason to: a proof at the end is the run's business."""
        if self._context.first_unapplied:
            return False
        for step_id in takewhile(lambda each: each != check.id, reversed(self._stages[check.id])):
            kind = self._tasks[step_id].kind
            if kind.reach is not Reach.NOTHING and not issubclass(kind, StateWriter) and self._may_run(step_id):
                return True
        return False

    def _handle_stop(self, task: Task, step: Step, entry: StepReport, error: Exception) -> None:
        """Go on where a stop is only the result of not running for real; else let it end the run."""
        if type(error) is PausedError and isinstance(step, Boundary) and step._ends_only_by_skip():
            error.command = "skip"
        if isinstance(error, NotKnownYet):
            self._defer(task, entry, Deferred(f'a precondition needs what "{error}" will give'))
        elif isinstance(error, ConflictAhead | StoreGone):
            raise error
        elif isinstance(error, AwaitingMerge) and not (self._context.program.is_rollback or isinstance(step, Boundary)):
            # The rest of the stage's edits belong in the same pull request.
            self._outcome.stop(error, self._results)
            self._context.mode = "prepare"
            self._withhold(task)
        elif isinstance(error, PausedError) and self._context.dry:
            self._pause_passed = self._pause_passed or task.id
            self._withhold(task)
            self._outcome.will_pause(entry, error)
        elif isinstance(error, BlockedError) and resume.was_reworked(self._context, error):
            self._results[task.id] = Outputs.of(self._record(task))
            self._outcome.end(entry, Done(f"done earlier; since then: {error.message}"), applied=False)
        elif isinstance(error, BlockedError) and (cause := self._pause_passed or self._awaited_by(step)):
            self._outcome.warn(f'"{task.id}" would block as things are now, before "{cause}": {error.message}')
            self._defer(task, entry, Deferred(f'it can be judged only after "{cause}"'), error.details)
        elif isinstance(error, BlockedError):
            self._handle_blocker(task, step, entry, error)
        else:
            raise error

    def _awaited_by(self, step: Step) -> str:
        return self._context.first_unapplied if isinstance(step, Check) else ""

    def _check_guards(self, task: Task) -> None:
        steps, record = self._journal.checkpoint.steps, self._record(task)
        record.unchecked_conditions = []
        for guard in task.guards:
            # A group's precondition is about its start, and may well be false once it is under way.
            if guard.prefix != task.id and any(steps[key].finished for key in self._groups.get(guard.prefix, ())):
                continue
            for check in guard.checks(self._results):
                if self._context.real and not type(check).in_preflight:
                    continue
                with as_failure(self._context):
                    found = observe(check, self._context)
                if isinstance(found, Unchecked):
                    record.unchecked_conditions.append(self._context.secrets.redact(found.reason))
                if not isinstance(found, Blocked):
                    continue
                if not self._context.first_unapplied:
                    raise replace(found, reason=f"a precondition does not hold: {found.reason}").error()
                self._outcome.warn(f'A precondition of "{task.id}" does not hold yet: {found.reason}')

    def _defer(self, task: Task, entry: StepReport, found: Deferred, notes: list[str] | None = None) -> None:
        if found.at_most is None and task.kind.reach is not Reach.NOTHING:
            found = replace(found, at_most=[Change("run", task.uses, task.kind.reach, final=task.kind._lacks_undo())])
        if issubclass(task.kind, EditStep):
            self._context.first_unmade_edit = self._context.first_unmade_edit or task.id
        self._met_unfinished = True
        self._results[task.id] = Outputs(state="partial")
        if found.at_most:
            self._withhold(task)
        if self._context.first_blocked:
            self._outcome.leave_pending(task)
        else:
            self._outcome.defer(entry, found, notes or [])

    def _record(self, task: Task) -> StepRecord:
        return self._journal.checkpoint.steps[task.id]

    def _focus(self, task: Task) -> None:
        self._context.step_id, self._context.deadline = task.id, None
        self._context.on_undo_recorded = lambda: None
        self._context.stage = lambda: list(filter(self._may_run, self._stages[task.id.partition(".")[0]]))
        self._journal.focus(task.id)
        self._outcome.focus(task)

    def _may_run(self, step_id: str) -> bool:
        task = self._tasks[step_id]
        with suppress(NotKnownYet):
            if not task.enabled(self._results):
                return False
        return self._record(task).status != "skipped"


def _stages(context: Context) -> dict[str, list[str]]:
    """For each task, the ids of all the tasks between the same two pauses."""
    stages: dict[str, list[str]] = {}
    stage: list[str] = []
    for task in context.program.steps:
        stage.append(task.id)
        stages[task.id] = stage
        if issubclass(task.kind, Boundary):
            stage = []
    return stages
