"""Environments that share a file go back together. Each notes in its checkpoint how far it has come."""

from collections.abc import Sequence

from migrator._engine.checkpoint import Checkpoint
from migrator._engine.context import Context
from migrator._engine.journal import Journal
from migrator._identity import now


def not_there_yet(context: Context, point: str, others: Sequence[str]) -> list[str]:
    """Note that this environment's rollback has come to a point, and return those of the others that have not."""
    if not others:
        return []
    context.record_undo({"reached": point, "since": now()})
    began = _began(context.journal.checkpoint)

    def is_there(other: Checkpoint) -> bool:
        # One that had finished before ours began undid an earlier run.
        is_current = other.reversing is not None and (other.status != "done" or other.updated_at >= began)
        return is_current and any(record.undo.get("reached") == point for record in other.steps.values())

    return [name for name in others if not is_there(checkpoint_of(context, name))]


def is_awaited_again(context: Context) -> bool:
    """Whether this environment has been rolled back, and another has since run and begun to go back."""
    own = context.journal.checkpoint
    others = (checkpoint_of(context, name) for name in context.program.others())
    return own.status == "done" and any(each.status != "done" and _began(each) > own.updated_at for each in others)


def _began(checkpoint: Checkpoint) -> str:
    return min((str(each.undo["since"]) for each in checkpoint.steps.values() if "reached" in each.undo), default="")


def checkpoint_of(context: Context, environment: str) -> Checkpoint:
    name = context.program.name
    return Journal(context.journal.store.beside(name, environment), name, environment, writes=False).checkpoint
