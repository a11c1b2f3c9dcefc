"""What follows from a store that is deleted during a run. Only this process still knows what was done."""

from migrator._engine.context import Context
from migrator._errors import StoreGone
from migrator._report.model import Reach


def with_consequences(error: StoreGone, context: Context) -> StoreGone:
    records = context.journal.checkpoint.steps
    acted = [key for key, record in records.items() if record.finished and record.reach is not Reach.NOTHING]
    if context.program.is_rollback:
        details = [f'"{key}" has finished: {records[key].name}' for key in acted]
        remedy = "Put the store back from a copy. Without one the rollback cannot go on: undo the rest yourself."
        return StoreGone(error.message, remedy, details=details)
    details = []
    for key, record in records.items():
        if record.status == "skipped":
            details.append(f'"{key}" was skipped, and a new run would take it')
        elif record.reach is not Reach.NOTHING:
            state = "has finished" if record.finished else "has begun"
            fate = "repeat it" if key in context.acting_without_checking else "look before it acts again"
            details.append(f'"{key}" {state}, and a new run would {fate}')
    return StoreGone(
        error.message,
        "Put the store back from a copy. Without one a new run starts over, and cannot roll back what was done until "
        "now: first `migrate skip` each step that must not be repeated.",
        details=details or ["no step has changed anything, so a new run would repeat nothing"],
    )
