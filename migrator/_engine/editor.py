"""Makes steps' file edits, and keeps the manifest that goes with them."""

import copy
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from migrator._engine.edit_batch import EditBatch
from migrator._engine.files import Files
from migrator._engine.loaded_playbook import LoadedPlaybook
from migrator._engine.manifest import PREPARED, SUFFIX, EditRecord, manifest_path, read_manifest
from migrator._engine.observations import FileEdit
from migrator._errors import StepFailed
from migrator._fault_points import fault_point
from migrator._files import blob_id, matches_blob, normalised, relative
from migrator._report.model import FileChange
from migrator._secrets import Secrets
from migrator._stores.base import Store, backup_path


class ManifestView:
    """What the manifest says, with what this command has added."""

    SUFFIX = SUFFIX

    def __init__(self, playbook: LoadedPlaybook) -> None:
        self._program = playbook
        self._folder = playbook.folder
        self.path = manifest_path(playbook.folder, playbook.name)
        self._manifest = read_manifest(playbook.folder, playbook.name)
        # This environment's name in the manifest.
        self.environment = playbook.environment or "default"
        self._facts = self._manifest.environments.setdefault(self.environment, {})
        self._changes: dict[Path, FileChange] = {}

    def recall(self, step_id: str) -> Mapping[str, Any]:
        return self._facts.get(step_id, {})

    def recall_by_environment(self, step_id: str) -> dict[str, Mapping[str, Any]]:
        return {name: facts[step_id] for name, facts in self._manifest.environments.items() if step_id in facts}

    def edited_by(self, step_ids: Iterable[str]) -> list[Path]:
        steps = set(step_ids)
        return sorted({normalised(self._folder / edit.path) for edit in self._manifest.edits if edit.step in steps})

    def edited(self) -> list[Path]:
        return self.edited_by(edit.step for edit in self._manifest.edits)

    def edits_of(self, step_id: str) -> list[EditRecord]:
        return [edit for edit in self._manifest.edits if edit.step == step_id]

    def changes(self) -> list[FileChange]:
        """What this command has written, with the manifest last."""
        return [self._changes[path] for path in sorted(self._changes, key=lambda path: path == self.path)]

    def as_written(self) -> "ManifestView":
        """The file as it is, without what steps have remembered since it was last written."""
        return ManifestView(self._program)


class Editor(ManifestView):
    def __init__(self, playbook: LoadedPlaybook, files: Files, secrets: Secrets, store: Store, dry: bool) -> None:
        super().__init__(playbook)
        self._files = files
        self._secrets = secrets
        self._store = store
        self._dry = dry
        self._batch = EditBatch(store.folder, playbook.folder)

    def for_dry_run(self, files: Files) -> "Editor":
        other = copy.copy(self)
        other._files, other._dry, other._changes = files, True, dict(self._changes)
        other._manifest = self._manifest.model_copy(deep=True)
        other._facts = other._manifest.environments[self.environment]
        return other

    def remember(self, step_id: str, facts: Mapping[str, Any]) -> None:
        """Keep facts for a fresh clone. They are written with the next edit, or by `prepare`."""
        self._facts[step_id] = self._secrets.redact_declared(facts)

    def manifest_without(self, environments: Collection[str], kept: Collection[str]) -> list[FileEdit]:
        """The edit that drops these environments' entries, but for those of kept steps. With the last goes the file."""
        before, left = self._files.read(self.path), read_manifest(self._folder, self._program.name)
        edits = [
            each for each in left.edits if each.step in kept or (each.environment or "default") not in environments
        ]
        facts = {
            name: {step: held for step, held in steps.items() if step in kept or name not in environments}
            for name, steps in left.environments.items()
        }
        facts = {name: steps for name, steps in facts.items() if steps or name not in environments}
        others = (steps for name, steps in facts.items() if name not in environments)
        is_needed = edits or any(PREPARED in held for steps in others for held in steps.values())
        if before is None or (is_needed and (edits, facts) == (left.edits, left.environments)):
            return []
        if not is_needed:
            return [FileEdit(self.path, before, None, "- … all of it")]
        after = left.model_copy(update={"edits": edits, "environments": facts}).serialised()
        return [FileEdit(self.path, before, after, f"- … the entries of {', '.join(environments)}")]

    def blob(self, blob: str) -> bytes | None:
        """A shared file was backed up by whichever environment edited it."""
        for store in (self._store, *(self._store.beside(self._program.name, name) for name in self._program.others())):
            if (content := store.read_backup(backup_path(f"blob-{blob}"))) is not None and blob_id(content) == blob:
                return content
        return None

    def written(self) -> list[Path]:
        return list(self._changes)

    def reverted(self, step_id: str) -> list[str]:
        """The files that are again exactly as they were before the run edited them."""
        originals = {edit.path: edit.before for edit in reversed(self._manifest.edits)}
        paths = {edit.path for edit in self._manifest.edits if edit.step == step_id}
        contents = {path: self._files.read(normalised(self._folder / path)) for path in sorted(paths)}
        return [path for path, content in contents.items() if content and matches_blob(content, originals[path])]

    def back_up(self, step_id: str, edits: Sequence[FileEdit]) -> list[EditRecord]:
        for edit in edits:
            if self._files.read(edit.path) != edit.before:
                raise StepFailed(f"{edit.path} changed while it was being edited", "Run the same command again.")
        return [self._back_up(step_id, edit) for edit in edits]

    def make(self, edits: Sequence[FileEdit], for_the_manifest: Sequence[EditRecord]) -> None:
        """Write the edits in order. The manifest goes first, so that no edit can exist without its record."""
        if for_the_manifest:
            known = {(each.step, each.path, each.before, each.after) for each in self._manifest.edits}
            self._manifest.edits += [e for e in for_the_manifest if (e.step, e.path, e.before, e.after) not in known]
            self.write_manifest()
        if len(edits) > 1 and not self._dry:
            self._batch.begin(edits)
        for edit in edits:
            fault_point(f"before writing {edit.path.name}")
            self._write(edit)
        if not self._dry:
            self._batch.end()

    def finish_cut_off(self) -> list[str]:
        """Write the rest of an edit that a kill cut off between two files, and return their names."""
        rest = self._batch.rest(self._files, self.blob)
        self.make(rest, [])
        return [relative(each.path, self._folder) for each in rest]

    def write_manifest(self) -> None:
        before, after = self._files.read(self.path), self._manifest.serialised()
        if self._manifest.edits and (before is None or json.loads(before) != json.loads(after)):
            summary = "+ … the ids of what is handed over, and each edited file's git blob before and after"
            self._write(FileEdit(self.path, before, after, summary))

    def _back_up(self, step_id: str, edit: FileEdit) -> EditRecord:
        for content in (edit.before, edit.after):
            if content is not None and not self._dry:
                self._store.back_up(f"blob-{blob_id(content)}", content)
        before, after = (None if content is None else blob_id(content) for content in (edit.before, edit.after))
        path, new_folders = relative(edit.path, self._folder), sum(not each.exists() for each in edit.path.parents)
        made_for = self._program.environment or ""
        return EditRecord(
            step=step_id, path=path, before=before, after=after, new_folders=new_folders, environment=made_for
        )

    def _write(self, edit: FileEdit) -> None:
        self._files.write(edit.path, edit.after)
        path = relative(edit.path, self._folder)
        earlier = self._changes.get(edit.path)
        if edit.after is None and earlier and earlier.action == "create":
            del self._changes[edit.path]
        elif earlier is None or edit.after is None:
            action: Literal["create", "edit", "delete"] = "create" if edit.before is None else "edit"
            self._changes[edit.path] = FileChange(path, "delete" if edit.after is None else action, edit.diff)
        elif earlier.action == "delete":
            self._changes[edit.path] = FileChange(path, "edit", edit.diff)
        elif edit.diff != earlier.diff:
            self._changes[edit.path] = FileChange(path, earlier.action, f"{earlier.diff}\n{edit.diff}")
