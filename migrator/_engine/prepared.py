"""The undo record of a user's step that `prepare` has applied.

`prepare` writes no checkpoint, and the run may be made in another clone, where the step finds nothing to do. So the
record travels in the manifest, and the run or the rollback takes it from there.
"""

from migrator._engine.checkpoint import StepRecord
from migrator._engine.context import Context
from migrator._engine.manifest import PREPARED, read_manifest
from migrator._engine.observations import FileEdit
from migrator._report.model import Reach, furthest


def note_prepared(context: Context) -> None:
    """Before the step at work is applied, so that no change exists without its record."""
    editor, program, record = context.editor, context.program, context.record
    facts = {**editor.recall(context.step_id), PREPARED: {"uses": record.uses, "undo": record.undo}}
    editor.remember(context.step_id, facts)
    manifest = read_manifest(program.folder, program.name)
    manifest.environments.setdefault(editor.environment, {})[context.step_id] = dict(editor.recall(context.step_id))
    before, after = context.files.read(editor.manifest_path), manifest.serialised()
    if before != after:
        editor.make([FileEdit(editor.manifest_path, before, after, "+ … what undoes the steps of your own")], [])


def was_prepared(context: Context, step_id: str) -> bool:
    return PREPARED in context.editor.recall(step_id)


def take_over_prepared(context: Context, step_id: str, record: StepRecord) -> None:
    noted = context.editor.recall(step_id).get(PREPARED)
    if isinstance(noted, dict) and noted.get("uses") == record.uses and isinstance(noted.get("undo"), dict):
        record.reach, record.undo = furthest([record.reach, Reach.FILES]), noted["undo"] | record.undo
