"""The errors that users see. Each says why, and what to do next."""

from collections.abc import Sequence


class MigratorError(Exception):
    """Something that a person can put right."""

    exit_code = 1

    def __init__(
        self, message: str, remedy: str = "", *, details: Sequence[str] = (), where: str = "", about: str = ""
    ) -> None:
        super().__init__(message)
        self.message = message
        self.remedy = remedy
        self.details = list(details)
        self.where = where
        # The input value at fault, so that the message can point at its place in the playbook.
        self.about = about

    def __str__(self) -> str:
        head = f"{self.where}: {self.message}" if self.where else self.message
        return "\n".join(filter(None, [head, *(f"  {line}" for line in self.details), self.remedy]))


class StepFailed(MigratorError):
    """A step tried and did not succeed. Only this error is retried."""


class PlaybookError(MigratorError):
    """The playbook or the usage is wrong."""

    exit_code = 2


class BlockedError(MigratorError):
    """A precondition or a gate does not hold."""

    exit_code = 3


class ConflictAhead(BlockedError):
    """A rollback would end in something harmful, whatever its pauses bring."""


class PausedError(MigratorError):
    """The run waits for a person, or for longer than it should stay up."""

    exit_code = 4


class AwaitingMerge(PausedError):
    """The state may not be written until the edits are on the default branch."""


class LockedError(MigratorError):
    """Another run holds the checkpoint or a state."""

    exit_code = 5


INTERRUPTED = 130
