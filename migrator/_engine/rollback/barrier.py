"""Environments that share a file go back together. Each notes in its checkpoint how far it has come."""

from collections.abc import Sequence

from migrator._engine.checkpoint import Checkpoint
from migrator._engine.context import Context
from migrator._engine.journal import Journal


def not_there_yet(context: Context, point: str, others: Sequence[str]) -> list[str]:
    """Note that this environment's rollback has come to a point, and return those of the others that have not."""
    if not others:
        return []
    found = {name: checkpoint_of(context, name) for name in others}
    context.record_undo({"reached": point, "past": {name: _past_rollbacks(each) for name, each in found.items()}})

    def is_there(other: Checkpoint, name: str) -> bool:
        # One that had finished before ours began undid an earlier run.
        is_current = other.reversing is not None and other.rollbacks > _disregarded(context.journal.checkpoint, name)
        return is_current and any(record.undo.get("reached") == point for record in other.steps.values())

    return [name for name, other in found.items() if not is_there(other, name)]


def is_awaited_again(context: Context) -> bool:
    """Whether this environment has been rolled back, and another has begun to go back since."""
    own, name = context.journal.checkpoint, context.program.environment or ""
    others = (checkpoint_of(context, each) for each in context.program.others())
    return own.status == "done" and any(
        each.status != "done" and _disregarded(each, name) >= max(own.rollbacks, 1) for each in others
    )


def _past_rollbacks(checkpoint: Checkpoint) -> int:
    return checkpoint.rollbacks - (checkpoint.reversing is not None and checkpoint.status != "done")


def _disregarded(checkpoint: Checkpoint, other: str) -> int:
    """How many of another environment's rollbacks were over when this one first looked for it."""
    seen = (record.undo.get("past", {}) for record in checkpoint.steps.values())
    return min((int(past[other]) for past in seen if other in past), default=0)


def checkpoint_of(context: Context, environment: str) -> Checkpoint:
    name = context.program.name
    return Journal(context.journal.store.beside(name, environment), name, environment, writes=False).checkpoint
