"""A store that several machines share, on objects that can be written conditionally. Its lock is a lease."""

import json
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from migrator._errors import MigratorError
from migrator._files import PRIVATE, write_atomically
from migrator._identity import holder
from migrator._stores.base import Store, held_by
from migrator._stores.folder import FolderStore

RENEWAL_SECONDS = 5.0
LEASE_SECONDS = 120.0
# `unlock` takes a holder for dead when it has missed this many renewals.
_MISSED_RENEWALS = 3


class Objects(Protocol):
    location: str

    def below(self, path: str) -> "Objects": ...

    def get(self, path: str) -> tuple[bytes, str, float] | None:
        """The content, its version, and its age in seconds by the server's own clock."""

    def put(self, path: str, content: bytes) -> None: ...

    def replace(self, path: str, content: bytes, version: str | None) -> str | None:
        """The new version; or None if the object has another version than the given one."""

    def require_access(self) -> None:
        """Blocks unless an object could be written, and writes nothing."""


class SharedStore(Store):
    def __init__(self, top: Objects, local: FolderStore) -> None:
        self._top = top
        self._objects = top.below("/".join(local.folder.parts[-2:]))
        self._local = local
        self.folder, self.location = local.folder, self._objects.location
        # The token of the last lease taken from this folder. With the folder's own lock, it proves that holder dead.
        self._last_token = local.folder / "lease"
        self._lease: dict[str, Any] = {}
        self._version: str | None = None
        self._lease_mutex = threading.Lock()

    def beside(self, playbook: str, environment: str | None) -> "SharedStore":
        return SharedStore(self._top, self._local.beside(playbook, environment))

    def read(self) -> tuple[bytes, str] | None:
        found = self._objects.get("checkpoint.json")
        return found[:2] if found else None

    def read_backup(self, path: str) -> bytes | None:
        # `prepare` may have run with the local store.
        return found[0] if (found := self._objects.get(path)) else self._local.read_backup(path)

    def require_writable(self) -> None:
        self._local.require_writable()
        self._objects.require_access()

    def _replace(self, content: bytes, version: str | None) -> str | None:
        return self._objects.replace("checkpoint.json", content, version)

    def _put(self, path: str, content: bytes) -> None:
        self._objects.put(path, content)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._local.locked():
            self._acquire()
            ended = threading.Event()
            threading.Thread(target=self._keep_renewing, args=[ended], daemon=True).start()
            try:
                yield
            finally:
                ended.set()
                # Should this fail, the lease lapses.
                with suppress(MigratorError):
                    self._write_lease(**{} if self.left_a_child else {"holder": ""})
                self._lease = {}

    def _acquire(self) -> None:
        lease, self._version, age = self._read_lease()
        if self._is_live(lease, age) and not self._was_taken_here(lease):
            raise self._held(lease)
        self._lease = {"format_version": 1, "holder": holder(), "token": uuid.uuid4().hex, "renewals": 0}
        # With the one before it, in case we die before the write below.
        tokens = [self._lease["token"], *([lease["token"]] if self._was_taken_here(lease) else [])]
        write_atomically(self._last_token, json.dumps([self._place(), *tokens]).encode(), PRIVATE)
        if not self._write_lease():
            raise self._held(self._read_lease()[0])

    def _keep_renewing(self, ended: threading.Event) -> None:
        while not ended.wait(RENEWAL_SECONDS):
            with suppress(MigratorError):
                self._write_lease()

    def _holds_lock(self) -> bool:
        return self._write_lease()

    def _lock_exists(self) -> bool:
        return self._objects.get("lock") is not None

    def _write_lease(self, **changes: str) -> bool:
        with self._lease_mutex:
            if not self._lease.get("holder"):
                return False
            self._lease |= {"renewals": self._lease["renewals"] + 1, **changes}
            content = json.dumps(self._lease).encode()
            version = self._objects.replace("lock", content, self._version)
            if version is None and (found := self._read_lease())[0].get("token") == self._lease["token"]:
                # An earlier write of ours got through, and its answer was lost.
                version = self._objects.replace("lock", content, found[1])
            self._version, self._lease = version, self._lease if version else {}
            return version is not None

    def holder(self) -> str:
        lease, _, age = self._read_lease()
        is_dead = self._was_taken_here(lease) and not self._local.holder()
        return str(lease["holder"]) if self._is_live(lease, age) and not is_dead else ""

    def unlock(self) -> str:
        lease, version, age = self._read_lease()
        if not lease.get("holder"):
            return ""
        self._local.unlock()
        if not self._was_taken_here(lease):
            time.sleep(max(0.0, _MISSED_RENEWALS * RENEWAL_SECONDS - age))
        if not self._objects.replace(
            "lock", json.dumps({"format_version": 1, "freed": uuid.uuid4().hex}).encode(), version
        ):
            raise held_by(lease["holder"], "It is alive: it has just renewed the lock.")
        return str(lease["holder"])

    def _read_lease(self) -> tuple[dict[str, Any], str | None, float]:
        if not (found := self._objects.get("lock")):
            return {}, None, 0
        try:
            return dict(json.loads(found[0])), *found[1:]
        except (ValueError, TypeError):
            return {"holder": "an unknown holder"}, *found[1:]

    def _is_live(self, lease: dict[str, Any], age: float) -> bool:
        return bool(lease.get("holder")) and age < LEASE_SECONDS

    def _was_taken_here(self, lease: dict[str, Any]) -> bool:
        place, *tokens = json.loads(self._last_token.read_bytes()) if self._last_token.exists() else [""]
        return lease.get("token") in tokens and place == self._place()

    def _place(self) -> str:
        """A copy of the folder, as in a CI cache, proves nothing of the original."""
        return f"{socket.gethostname()}:{self.folder.stat().st_ino}"

    def _held(self, lease: dict[str, Any]) -> MigratorError:
        lapses = f"If it is dead, the lock lapses in {LEASE_SECONDS:g} s; `migrate unlock` frees it sooner."
        return held_by(lease.get("holder") or "a run that has just ended", lapses)
