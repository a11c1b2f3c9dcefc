"""What a step that checks for the later ones needs to know of them."""

from migrator._engine.context import Run


def is_ahead(run: Run, uses: str) -> bool:
    """Whether a later step of this kind has yet to run."""
    context = run._context
    later = context.journal.after(context.step_id)
    return any(task.uses == uses and task.id in later and not later[task.id].finished for task in context.program.tasks)
