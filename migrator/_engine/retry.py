"""What follows a failed attempt: a repair, a wait and another attempt, or the end."""

import re
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from migrator._engine.context import Context
from migrator._engine.program import Repair, Task
from migrator._errors import StepFailed
from migrator._fault_points import fault_point
from migrator._words import count

_LONGEST_BACKOFF = 300
Result = TypeVar("Result")


class RetryLoop:
    def __init__(self, task: Task, context: Context, make_repair: Callable[[Repair], None]) -> None:
        self._task = task
        self._context = context
        self._record = context.record
        self._make_repair = make_repair
        retry = task.retry
        self._backoff = wait_exponential(retry.delay, max(_LONGEST_BACKOFF, retry.delay), retry.backoff)
        self._repairs = task.repairs if context.mode == "run" else ()

    def around(self, attempt: Callable[[], Result]) -> Result:
        if cut_off := next((each for each in self._repairs if each.name == self._record.repairing), None):
            self._repair(cut_off)
        retrying = Retrying(
            retry=retry_if_exception_type(StepFailed),
            stop=self._gives_up,
            wait=self._delay,
            before_sleep=self._prepare_next_attempt,
            sleep=time.sleep,
            reraise=True,
        )
        return retrying(attempt)

    def _gives_up(self, state: RetryCallState) -> bool:
        retry, error, elapsed = self._task.retry, _error(state), state.seconds_since_start or 0
        repair = self._repair_for(error)
        if not (repair or _matches(retry.when, error)):
            return True
        if repair and self._record.repairs.get(repair.name, 0) >= repair.attempts:
            error.details.append(f"gave up after {count(repair.attempts, 'repair')}")
            return True
        if retry.deadline is not None and elapsed >= retry.deadline:
            error.details.append(f"gave up after {count(state.attempt_number, 'attempt')} in {elapsed:.0f} s")
            return True
        return not repair and state.attempt_number >= retry.attempts

    def _delay(self, state: RetryCallState) -> float:
        retry = self._task.retry
        delay = self._backoff(state) if _matches(retry.when, _error(state)) else 0
        # The last attempt is made at the deadline, not given up before it.
        return (
            delay if retry.deadline is None else max(0, min(delay, retry.deadline - (state.seconds_since_start or 0)))
        )

    def _prepare_next_attempt(self, state: RetryCallState) -> None:
        error = _error(state)
        self._context.progress(f"attempt {state.attempt_number} failed: {[error.message, *error.details][-1]}")
        if repair := self._repair_for(error):
            self._record.repairs[repair.name] = self._record.repairs.get(repair.name, 0) + 1
            for task in repair.tasks:
                self._context.journal.reopen(f"{self._task.id}.{task.id}")
            self._repair(repair)
        self._context.progress(
            f"trying again in {state.upcoming_sleep:.0f} s" if state.upcoming_sleep >= 1 else "trying again"
        )

    def _repair(self, repair: Repair) -> None:
        self._record.repairing = repair.name
        self._context.journal.save()
        fault_point("repair begun")
        self._make_repair(repair)
        self._record.repairing = ""
        self._context.journal.save()

    def _repair_for(self, error: StepFailed) -> Repair | None:
        return next((repair for repair in self._repairs if _matches(repair.when, error)), None)


def _error(state: RetryCallState) -> StepFailed:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, StepFailed)
    return error


def _matches(patterns: Sequence[str], error: StepFailed) -> bool:
    text = "\n".join([error.message, *error.details])
    return not patterns or any(pattern == error.cause or re.search(pattern, text) for pattern in patterns)
