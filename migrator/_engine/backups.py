"""A run's backups. They are in its store, which is private, since they may hold secrets."""

from migrator._stores.base import Store, backup_path


class Backups:
    def __init__(self, store: Store) -> None:
        self._store = store
        # For messages.
        self.location = f"{store.location}/backups"

    def save(self, name: str, content: bytes) -> str:
        """Returns the key by which `read` finds it. A dry run cannot save."""
        return self._store.back_up(name, content)

    def read(self, key: str) -> bytes | None:
        return self._store.read_backup(key)

    @staticmethod
    def key(name: str) -> str:
        """What `save` returns for this name."""
        return backup_path(name)
