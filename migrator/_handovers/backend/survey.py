"""What a move finds in its workspaces, with all that would stop it."""

from dataclasses import dataclass, field

from migrator._errors import LockedError
from migrator._handovers.backend.contents import Held, Side, Verdict, examine, require_undamaged
from migrator._owners.terraform.backends.base import Backend, LockInfo
from migrator.sdk import BlockedError, Blockers


@dataclass
class Survey:
    blockers: Blockers = field(default_factory=Blockers)
    # The workspaces that have been compared, and that have something to move or have moved.
    found: dict[str, tuple[Verdict, Held]] = field(default_factory=dict)
    # The others that may have a state, with what the old place holds if that could be read.
    blocked: dict[str, Held | None] = field(default_factory=dict)
    # By place.
    locks: dict[str, LockInfo] = field(default_factory=dict)
    is_default_vacant: bool = False

    @property
    def due(self) -> dict[str, Held]:
        """The workspaces that have yet to move."""
        return {name: held for name, (verdict, held) in self.found.items() if verdict != "moved"}

    def read_alone(self, source: Backend) -> None:
        """For when the new place cannot be read."""
        for name in source.workspaces():
            self.blocked[name] = None
            with self.blockers.collect():
                held = self.blocked[name] = examine(source.read(name))
                if held.kind == "nothing":
                    del self.blocked[name]
                elif lock := source.holder(name):
                    self.locks[source.place(name)] = lock
                require_undamaged(Side(source.place(name), held))

    def raise_all(self) -> None:
        """Locks alone keep their exit code, which tells a caller that waiting will do."""
        if self.locks:
            error = locked(self.locks)
            if not self.blockers.found:
                raise error
            self.blockers.add(BlockedError(error.message, error.remedy, details=error.details))
        self.blockers.raise_all()


def locked(locks: dict[str, LockInfo]) -> LockedError:
    details = []
    for place, lock in locks.items():
        lines = [f"{name}: {lock[name]}" for name in ("ID", "Who", "Operation", "Created") if lock.get(name)]
        details += lines if len(locks) == 1 else [place, *(f"  {line}" for line in lines)]
    subject = f"{min(locks)} is" if len(locks) == 1 else f"each of {len(locks)} states is"
    return LockedError(
        f"{subject} locked by a Terraform run. Nothing was moved",
        "Wait for that run to end. Only if it is dead, free the lock with `terraform force-unlock ID`, in a folder "
        "that has that backend and that workspace selected.",
        details=details,
    )
