"""The errors that users see. Each says why, and what to do next."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

# The command to give after an error, where that is not the same one again.
NextCommand = Literal["", "plan", "skip", "rollback"]


class MigratorError(Exception):
    """Something that a person can put right."""

    exit_code = 1
    command: NextCommand = ""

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

    # A name that `when` matches, whatever the message says.
    cause = ""


class VerifyFailed(StepFailed):
    """The tool has nothing more to change, but the step's `verify` does not hold."""

    cause = "verify-failed"


class PlaybookError(MigratorError):
    """The playbook or the usage is wrong."""

    exit_code = 2


class BlockedError(MigratorError):
    """A precondition or a gate does not hold."""

    exit_code = 3
    # Set by `Blockers`.
    _others: Sequence["BlockedError"] = ()
    _answer: object = None


class Blockers:
    """Collects the blockers of independent checks, so that one run reports them all."""

    def __init__(self) -> None:
        self.found: list[BlockedError] = []

    def add(self, error: BlockedError) -> None:
        for each in (error, *error._others):
            if not any((each.message, each.details) == (other.message, other.details) for other in self.found):
                self.found.append(each)

    @contextmanager
    def collect(self) -> Iterator[None]:
        try:
            yield
        except BlockedError as error:
            self.add(error)

    def raise_all(self, answer: object = None) -> None:
        """`answer` is the step's `Done` or `Edits` but for the blockers. With it, the later steps are checked too."""
        if self.found:
            first, *others = self.found
            first._others, first._answer = others, answer
            raise first


class ConflictAhead(BlockedError):
    """A rollback would end in something harmful, whatever its pauses bring."""


class RollbackUnderWay(BlockedError):
    """A run cannot start before its rollback has finished."""

    command = "rollback"


class StoreGone(BlockedError):
    """The store does not exist, or has lost the checkpoint that this run wrote."""

    command = "plan"


class PausedError(MigratorError):
    """The run waits for a person, or for longer than it should stay up."""

    exit_code = 4


class AwaitingMerge(PausedError):
    """The state may not be written until the edits are on the default branch."""


class LockedError(MigratorError):
    """Another run holds the checkpoint or a state."""

    exit_code = 5


INTERRUPTED = 130
