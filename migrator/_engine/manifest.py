"""The manifest: what a fresh clone must know about edits that were made elsewhere. It is committed with them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from migrator._engine.documents import Stored, parse_document
from migrator._errors import BlockedError
from migrator._json_limits import read_bounded
from migrator._stores.base import file_name

SUFFIX = ".manifest.json"
# The fact that holds the undo record of a user's step that `prepare` has applied.
PREPARED = "prepared"


class EditRecord(Stored):
    """One file before and after one step, as git blob ids. The content is in git, or in the run's backups.

    The ids are of the bytes in the checkout that made the edit. git may have stored those with other line ends.
    """

    # Only the manifest has it, since a record is within its step's in the checkpoint.
    step: str = ""
    path: str
    before: str | None
    after: str | None
    # How many of the folders above it were made for it.
    new_folders: int = 0
    # The one for which it was made. The file may serve others too.
    environment: str = ""


class Manifest(Stored):
    format_version: Literal[1] = 1
    playbook: str
    # By environment and then by step: the live identities handed over, and the state changes called for.
    environments: dict[str, dict[str, dict[str, Any]]] = {}
    edits: list[EditRecord] = []

    def serialised(self) -> bytes:
        unset = [{name for name in ("new_folders", "environment") if not getattr(edit, name)} for edit in self.edits]
        plain = {"edits": dict(enumerate(unset))}
        return self.model_dump_json(indent=2, exclude=plain).encode() + b"\n"


def manifest_path(folder: Path, playbook: str) -> Path:
    return folder / f"{file_name(playbook)}{SUFFIX}"


def read_manifest(folder: Path, playbook: str) -> Manifest:
    path = manifest_path(folder, playbook)
    if not path.exists():
        return Manifest(playbook=playbook)
    return parse_document(Manifest, read_bounded(path), path, "Restore it from git.")


@dataclass(frozen=True)
class ManifestFacts:
    """What one step of any playbook has remembered."""

    playbook: str
    folder: Path
    facts: dict[str, Any]


def facts_in(manifests: Iterable[Path]) -> Iterator[ManifestFacts]:
    for path in sorted(manifests):
        # Other tools name files so too.
        with suppress(BlockedError, OSError, ValueError):
            manifest = parse_document(Manifest, path.read_bytes(), path, "")
            for steps in manifest.environments.values():
                yield from (ManifestFacts(manifest.playbook, path.parent, facts) for facts in steps.values())
