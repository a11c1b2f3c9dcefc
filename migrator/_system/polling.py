"""The one polling loop."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

Value = TypeVar("Value")


def poll(
    read: Callable[[], Value],
    until: Callable[[Value], object],
    *,
    interval: float,
    max_interval: float = 0,
    timeout: float = math.inf,
    on_wait: Callable[[Value], None] = lambda _: None,
    sleep: Callable[[float], None] = time.sleep,
) -> Value:
    """The first value that is good, or else the one read at the timeout. The interval doubles up to `max_interval`."""
    # Commands that never wait need not pay for the import.
    from tenacity import RetryCallState, Retrying, retry_if_result, wait_exponential

    backoff = wait_exponential(interval, max(interval, max_interval))

    def left(state: RetryCallState) -> float:
        return timeout - (state.seconds_since_start or 0)

    def last(state: RetryCallState) -> Value:
        assert state.outcome
        value: Value = state.outcome.result()
        return value

    return Retrying(
        sleep,
        stop=lambda state: left(state) <= 0,
        wait=lambda state: max(0, min(backoff(state), left(state))),
        retry=retry_if_result(lambda value: not until(value)),
        before_sleep=lambda state: on_wait(last(state)),
        retry_error_callback=last,
    )(read)
