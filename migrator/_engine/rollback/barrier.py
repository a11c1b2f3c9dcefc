"""When environments share code, the edits are reverted only after every environment's rollback has come that far.

Each notes in its own checkpoint which barrier it has reached, and reads the others'.
"""

from collections.abc import Callable, Iterable, Sequence

from migrator._engine.checkpoint import Checkpoint
from migrator._engine.journal import Journal
from migrator._engine.records import BarrierReached


def not_there_yet(
    journal: Journal, point: str, others: Sequence[str], save: Callable[[BarrierReached], None]
) -> list[str]:
    if not others:
        return []
    found = {name: journal.beside(name).checkpoint for name in others}
    save(BarrierReached(reached=point, past={name: _past_rollbacks(each) for name, each in found.items()}))

    def is_there(other: Checkpoint, name: str) -> bool:
        # One that had finished before ours began undid an earlier run.
        is_current = other.original is not None and other.rollbacks > _disregarded(journal.checkpoint, name)
        return is_current and any(each.reached == point for each in _barriers(other))

    return [name for name, other in found.items() if not is_there(other, name)]


def is_awaited_again(journal: Journal, others: Iterable[str]) -> bool:
    """Whether this environment has been rolled back, and another has begun its rollback since."""
    own = journal.checkpoint
    return own.status == "done" and any(
        each.status != "done" and _disregarded(each, own.environment or "") >= max(own.rollbacks, 1)
        for each in (journal.beside(name).checkpoint for name in others)
    )


def _barriers(checkpoint: Checkpoint) -> list[BarrierReached]:
    return [record.undo_record(BarrierReached) for record in checkpoint.steps.values() if "reached" in record.undo]


def _past_rollbacks(checkpoint: Checkpoint) -> int:
    return checkpoint.rollbacks - (checkpoint.original is not None and checkpoint.status != "done")


def _disregarded(checkpoint: Checkpoint, other: str) -> int:
    """How many of another environment's rollbacks were over when this one first looked for it."""
    if checkpoint.original is None:
        return 0
    return min((each.past[other] for each in _barriers(checkpoint) if other in each.past), default=0)
