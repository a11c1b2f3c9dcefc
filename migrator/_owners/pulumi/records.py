"""What Pulumi's steps keep in the checkpoint."""

from dataclasses import dataclass

from migrator.sdk import UndoRecord


class StackRecord(UndoRecord):
    """Stacks of two organisations can have the same label, and the same URNs. So a record has the name too."""

    # The label, and the name. Every step's record is asked for them, and a user's may have anything under these keys.
    stack: object = None
    stack_name: object = ""


class PendingUpdate(StackRecord):
    urns: list[str] = []


@dataclass(frozen=True)
class MadeChange:
    action: str
    urn: str


class StackUndo(StackRecord):
    backups: list[str] = []
    changes: list[MadeChange] = []
    # By URN: what was marked `retainOnDelete`, put back into the state, and taken out of it.
    marked: list[str] = []
    restored: list[str] = []
    released: list[str] = []
