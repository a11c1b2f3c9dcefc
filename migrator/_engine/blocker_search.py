"""A runner that finds all blockers first: a dry run goes on after one, and a real run makes a preflight."""

import itertools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from migrator._engine.attempt import Attempt
from migrator._engine.context import Context
from migrator._engine.observations import Deferred, Done, Edits, Needed, Unchecked
from migrator._engine.preflight import BlockedAhead, preflight_of, wants_preflight
from migrator._engine.program import Outputs, Retry, Task
from migrator._engine.runner import Runner, WalkEnded
from migrator._engine.step import Check, EditStep, Step
from migrator._errors import BlockedError, MigratorError
from migrator._report.model import Blocker, Event, Reach, StepReport


class BlockerSearch(Runner):
    def __init__(self, context: Context, on_event: Callable[[Event], None]) -> None:
        super().__init__(context, on_event)
        # The steps that this runner has come to, and those that its preflights have.
        self._seen: set[str] = set()
        self._covered: set[str] = set()
        self._edit_is_missing = False
        self._has_a_survey = any(task.kind.is_survey for task in self._tasks.values())
        self._further_blockers: list[Blocker] = []

    def _stop(self, error: MigratorError) -> None:
        if isinstance(error, BlockedAhead):
            self._outcome.stop_before_writing(error.blockers)
        elif self._context.first_blocked:
            self._outcome.not_checked(error)
        else:
            super()._stop(error)
            self._outcome.add(self._further_blockers)

    def _come_to(self, task: Task) -> None:
        context = self._context
        if (context.real or context.first_blocked) and not task.kind.in_preflight:
            raise WalkEnded
        if context.real and task.kind.makes_plans and not (context.first_blocked or self._has_a_survey):
            raise WalkEnded
        self._seen.add(task.id)

    def _perform(self, task: Task, step: Step) -> None:
        if self._edit_is_missing and type(step).needs_earlier_edits:
            self._come_to(task)
            self._defer(task, self._outcome.begin(task), Deferred("an edit before it is blocked"))
        else:
            # Retries are for the run itself.
            super()._perform(replace(task, retry=Retry()) if self._context.real else task, step)

    def _conclude(
        self, task: Task, step: Step, entry: StepReport, attempt: Attempt, found: Done | Unchecked | Needed | Deferred
    ) -> None:
        super()._conclude(task, step, entry, attempt, found)
        if not self._context.real:
            return
        if isinstance(found, Deferred) and found.at_most and not self._context.first_blocked:
            raise WalkEnded
        if isinstance(found, Needed) and not attempt.applied and not step.on_passed_over(self._context, found):
            raise WalkEnded

    def _before_write(self, task: Task, step: Step, needed: Needed) -> None:
        if blockers := self._preflight(task, step, needed):
            raise BlockedAhead(blockers)

    def _preflight(self, task: Task, step: Step, answer: Needed | BlockedError) -> list[Blocker]:
        """The blockers from this step on, which has just given that answer."""
        is_due = type(step).in_preflight and ".repair" not in task.id and task.id not in self._covered
        if not is_due or self._outcome.blockers or not wants_preflight(self._context):
            return []
        self._context.progress("checking the later steps")
        with preflight_of(self._context) as context:
            ahead = BlockerSearch(context, lambda _: None)
            ahead._results, ahead._changed_something = dict(self._results), self._changed_something
            # The run itself deals with any other kind of stop, when it gets there.
            with suppress(WalkEnded, MigratorError):
                ahead._go_on_from(task, step, answer)
        self._covered |= {task.id, *ahead._seen}
        return ahead._outcome.blockers

    def _go_on_from(self, task: Task, step: Step, answer: Needed | BlockedError) -> None:
        self._focus(task)
        entry = self._outcome.begin(task)
        if isinstance(answer, BlockedError):
            self._go_on_after(task, step, entry, answer)
        else:
            attempt = Attempt(task, step, self._context, entry)
            self._conclude(task, step, entry, attempt, attempt.make(known=answer))
        for later in itertools.dropwhile(lambda each: each.id in self._results, self._tasks.values()):
            self._visit(later)
        self._follow_up()

    def _go_on_after(self, task: Task, step: Step, entry: StepReport, error: BlockedError) -> None:
        """Note a blocker, and give the later steps what there is to give, so that theirs are found too."""
        self._context.first_blocked = self._context.first_blocked or task.id
        with suppress(BlockedError):
            step.on_blocked(self._context)
        if isinstance(error._answer, Done | Unchecked | Edits):
            Attempt(task, step, self._context, entry).make(known=error._answer)
            self._results[task.id] = Outputs(self._record(task).outputs)
        elif isinstance(step, EditStep | Check) or step.reach is Reach.NOTHING:
            self._edit_is_missing |= isinstance(step, EditStep)
            self._results[task.id] = Outputs(state="partial")
        else:
            self._withhold(task)
        self._outcome.stop(error, self._results)

    def _handle_blocker(self, task: Task, step: Step, entry: StepReport, error: BlockedError) -> None:
        if not type(step).in_preflight or self._context.program.is_rollback:
            raise error
        if not self._context.dry:
            self._further_blockers = [] if self._changed_something else self._preflight(task, step, error)
            raise error
        if (self._context.real or self._context.first_blocked) and not self._is_sure(step, error):
            self._outcome.not_checked(error)
            raise WalkEnded
        self._go_on_after(task, step, entry, error)

    def _is_sure(self, step: Step, error: BlockedError) -> bool:
        with suppress(BlockedError):
            return step.is_blocker_certain(self._context, error)
        # What it acts on cannot even be opened.
        return True
