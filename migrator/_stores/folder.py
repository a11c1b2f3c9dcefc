"""The default store: one private folder for each run, with its checkpoint, lock, backups and raw tool output."""

import fcntl
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from migrator._errors import BlockedError, LockedError, PlaybookError
from migrator._files import PRIVATE, blob_id, private_folder, write_atomically

DEFAULT_FOLDER = ".migrator"


def open_store(location: str | None, base: Path, playbook: str, environment: str | None) -> "FolderStore":
    path = (location or DEFAULT_FOLDER).removeprefix("file://")
    if "://" in path:
        raise PlaybookError(f"the store {location} is not a folder", "Give a path: a store is a local folder.")
    return FolderStore(base / Path(path).expanduser(), playbook, environment)


def file_name(name: str) -> str:
    """A name that is one path component, whatever it holds."""
    escaped = "".join(char if char.isalnum() else quote(char, safe="") for char in name)
    return "%2E" + escaped[1:] if escaped.startswith(".") else escaped


class FolderStore:
    def __init__(self, root: Path, playbook: str, environment: str | None) -> None:
        self._root = root
        self.folder = root / file_name(playbook) / file_name(environment or "default")
        self.checkpoint = self.folder / "checkpoint.json"
        self._lock = self.folder / "lock"

    def read(self) -> tuple[bytes, str] | None:
        """The checkpoint and its version."""
        try:
            content = self.checkpoint.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return content, blob_id(content)

    def write(self, content: bytes, version: str | None) -> str:
        """Replace the checkpoint if it is still the version that was read, and return the new version."""
        current = self.read()
        if (current[1] if current else None) != version:
            raise LockedError(
                f"{self.checkpoint} changed while this run was using it",
                "Find out what else writes there, then run the same command again.",
            )
        write_atomically(self.checkpoint, content, PRIVATE)
        return blob_id(content)

    def back_up(self, name: str, content: bytes) -> Path:
        path = private_folder(self.folder / "backups") / file_name(name)
        write_atomically(path, content, PRIVATE)
        return path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the run's lock. The kernel frees it when the holder dies."""
        self._create()
        with os.fdopen(os.open(self._lock, os.O_RDWR | os.O_CREAT, PRIVATE), "r+") as lock:
            if not _acquire(lock.fileno()):
                raise LockedError(
                    f"another run of this playbook holds the lock: {lock.read().strip()}",
                    "Wait for it to end. The lock lapses by itself if that process dies.",
                )
            lock.truncate()
            now = datetime.now(UTC).isoformat(timespec="seconds")
            print(f"process {os.getpid()} on {socket.gethostname()}, since {now}", file=lock, flush=True)
            yield

    def in_use(self) -> bool:
        if not self._lock.exists():
            return False
        with self._lock.open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def _create(self) -> None:
        # A folder that the user chose may hold other things, which git must go on seeing.
        ours = self._root if self._root.name == DEFAULT_FOLDER else self.folder
        try:
            private_folder(self.folder)
            if not (ours / ".gitignore").exists():
                write_atomically(ours / ".gitignore", b"*\n", PRIVATE)
        except OSError as error:
            raise BlockedError(
                f"cannot use {self._root} as the store: {error.strerror}", "Choose another folder with --store."
            ) from None


def _acquire(descriptor: int) -> bool:
    # `in_use` holds the lock for an instant, and must not turn a run away.
    for _ in range(5):
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.02)
        else:
            return True
    return False
