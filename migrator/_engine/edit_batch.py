"""A note, beside the logs, of an edit to several files that is under way. Half of one is not code to reason about."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from migrator._engine.files import Files
from migrator._engine.observations import FileEdit
from migrator._files import PRIVATE, blob_id, private_folder, write_atomically


def _id(content: bytes | None) -> str | None:
    return None if content is None else blob_id(content)


class EditBatch:
    def __init__(self, private: Path, checkout: Path) -> None:
        self._file = private / f"editing-{blob_id(bytes(checkout))[:12]}.json"

    def begin(self, edits: Sequence[FileEdit]) -> None:
        entries = [[str(each.path), _id(each.before), _id(each.after)] for each in edits]
        private_folder(self._file.parent)
        write_atomically(self._file, json.dumps(entries).encode(), PRIVATE)

    def end(self) -> None:
        self._file.unlink(missing_ok=True)

    def rest(self, files: Files, blob: Callable[[str], bytes | None]) -> list[FileEdit]:
        """What is left to write. Nothing, if none of it was written, or if people have been at the files since."""
        entries = json.loads(self._file.read_bytes()) if self._file.exists() else []
        left = []
        for name, before, after in entries:
            current = files.read(Path(name))
            if _id(current) == after:
                continue
            content = blob(after) if after else None
            if _id(current) != before or _id(content) != after:
                return []
            left.append(FileEdit(Path(name), current, content, "… the rest of an edit that was cut off"))
        return left if len(left) < len(entries) else []
