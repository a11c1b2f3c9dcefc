"""A run's backups. They are in its store, which is private, since they may hold secrets."""

from pathlib import PurePath

from migrator._errors import StepFailed
from migrator._files import blob_id
from migrator._stores.base import Store, backup_path


class Backups:
    def __init__(self, store: Store, is_writable: bool) -> None:
        self._store = store
        self._is_writable = is_writable
        # For messages.
        self.location = f"{store.location}/backups"

    def save(self, name: str, content: bytes) -> str:
        """Returns the key by which `read` finds it. Other content gets another key, so no backup replaces one."""
        path = PurePath(name)
        return self.replace(f"{name.removesuffix(path.suffix)}-{blob_id(content)[:12]}{path.suffix}", content)

    def replace(self, name: str, content: bytes) -> str:
        """Save under that very name, which must say what the content is, as a state's lineage and serial do."""
        if not self._is_writable:
            raise StepFailed(f"a dry run cannot save the backup {name}", "Save it from `apply`, not from `observe`.")
        return self._store.back_up(name, content)

    def read(self, key: str) -> bytes | None:
        """None if this store does not have it."""
        return self._store.read_backup(key)

    @staticmethod
    def key(name: str) -> str:
        """What `replace` returns for this name."""
        return backup_path(name)
