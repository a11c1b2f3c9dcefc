"""Runs that share a store take turns at a state. A run has one turn at a time, so two cannot wait for each other."""

import random
import time
from contextlib import ExitStack
from dataclasses import dataclass, field

from migrator._engine.context import Run
from migrator._errors import LockedError

_IN_THE_STORE = "_turns"
LONGEST_WAIT = 1800.0


@dataclass
class _Turn:
    key: str = ""
    held: ExitStack = field(default_factory=ExitStack)


def take_turn(run: Run, key: str, label: str) -> bool:
    """Returns whether the turn is new, in which case another run may have written the state."""
    turn = _own(run)
    if turn.key == key:
        return False
    end_turn(run)
    store, deadline = run._context.journal.store.beside(_IN_THE_STORE, key), time.monotonic() + LONGEST_WAIT
    while True:
        try:
            turn.held.enter_context(store.locked())
        except LockedError:
            holder = store.holder() or "a run that has just ended"
            if time.monotonic() >= deadline:
                message = f"another run has been at work on {label} for {LONGEST_WAIT / 60:g} minutes: {holder}"
                raise LockedError(message, "Wait for it to end, then run the same command again.") from None
            run.progress(f"waiting for its turn at {label}, after {holder}")
            run.sleep(random.uniform(0.5, 1.5))
        else:
            turn.key = key
            return True


def end_turn(run: Run) -> None:
    turn = _own(run)
    turn.key = ""
    turn.held.close()


def _own(run: Run) -> _Turn:
    return run._context.shared(_Turn, lambda: _Turn(held=run._context.cleanup.enter_context(ExitStack())))
