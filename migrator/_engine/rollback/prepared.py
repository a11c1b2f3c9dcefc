"""The undo record of a user's step that `prepare` has applied.

`prepare` writes no checkpoint, and the run may be made in another clone, where the step finds nothing to do. So the
record travels in the manifest, and the run or the rollback takes it from there. One that may hold a secret
stays in the store, and the manifest only names it.
"""

import json
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

from migrator._engine.context import Context
from migrator._engine.manifest import PREPARED, read_manifest
from migrator._engine.observations import FileEdit
from migrator._engine.records import StepRecord
from migrator._report.model import Reach, furthest
from migrator._secrets import looks_secret, strings_in


def note_prepared(context: Context) -> None:
    """Before the step at work is applied, so that no change exists without its record."""
    editor, program, record = context.editor, context.program, context.record
    noted: dict[str, Any] = {"uses": record.uses, "undo": record.undo}
    if any(looks_secret(each) or context.secrets.redact(each) != each for each in _texts(record.undo)):
        content = json.dumps(record.undo).encode()
        noted = {"uses": record.uses, "backup": context.journal.store.back_up(f"undo-{uuid.uuid4().hex}.json", content)}
    facts = {**editor.recall(context.step_id), PREPARED: noted}
    editor.remember(context.step_id, facts)
    manifest = read_manifest(program.folder, program.name)
    manifest.environments.setdefault(editor.environment, {})[context.step_id] = dict(editor.recall(context.step_id))
    before, after = context.files.read(editor.path), manifest.serialised()
    if before != after:
        editor.make([FileEdit(editor.path, before, after, "+ … what undoes the steps of your own")], [])


def _texts(undo: Mapping[str, Any]) -> Iterator[str]:
    """The whole of it too, where a key can give a value away."""
    yield from strings_in(undo)
    yield json.dumps(undo)


def was_prepared(context: Context, step_id: str) -> bool:
    return PREPARED in context.editor.recall(step_id)


def take_over_prepared(context: Context, step_id: str, record: StepRecord) -> None:
    noted = context.editor.recall(step_id).get(PREPARED)
    if not (isinstance(noted, dict) and noted.get("uses") == record.uses):
        return
    kept = context.journal.store.read_backup(noted["backup"]) if "backup" in noted else None
    if isinstance(undo := json.loads(kept) if kept else noted.get("undo"), dict):
        record.reach, record.undo = furthest([record.reach, Reach.FILES]), undo | record.undo
    elif not record.undo:
        context.warnings.append(f'A rollback cannot undo "{step_id}": its record is in the store that `prepare` had.')
