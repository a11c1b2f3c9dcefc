"""Stores a checkpoint so that a save costs the same however many steps the run has.

A short checkpoint is written whole. A long one is moved to the backups, under its hash, and what is written from then
on holds only the changes and names the part that it follows. So a save is still one conditional write of one object,
and a part is in the store before anything names it. The last save of a command writes all of it again.
"""

import hashlib

from migrator._engine.checkpoint import LOST_CHECKPOINT, Checkpoint, parse_checkpoint
from migrator._errors import BlockedError
from migrator._fault_points import fault_point
from migrator._json_limits import limit_passed
from migrator._stores.base import Store, backup_path

MOST_RECORDS = 100


class CheckpointWriter:
    def __init__(self, store: Store, version: str | None) -> None:
        self._store = store
        self._version = version
        # The last save, if it was too long to be written again.
        self._long: bytes | None = None
        self._saved_history = 0
        # The part in the backups that saves follow, and how much of the history is there.
        self._follows = ""
        self._earlier_history = 0
        # The ids of the records that may have changed since that part, and since the last save. They keep their order.
        self._changed: dict[str, None] = {}
        self._unsaved: dict[str, None] = {}

    def touch(self, step_id: str) -> None:
        self._unsaved[step_id] = None

    def write(self, checkpoint: Checkpoint, whole: bool) -> None:
        if whole:
            self._follows = ""
        elif self._long:
            self._store.back_up(_file_name(part := _hash(self._long)), self._long)
            self._follows, self._earlier_history, self._changed = part, self._saved_history, {}
            fault_point("checkpoint part saved")
        self._long = None
        self._changed |= self._unsaved
        written = self._changes(checkpoint) if self._follows else checkpoint
        content = written.serialised()
        if limit := limit_passed(content):
            raise BlockedError(
                f"the checkpoint would be over the limit of {limit}, and could not be read again",
                "The stored one is as it was. Keep less in steps' outputs: have a command write to a file instead.",
            )
        self._version = self._store.write(content, self._version)
        self._unsaved, self._saved_history = {}, len(checkpoint.history)
        if len(written.steps) + len(written.original or {}) > MOST_RECORDS:
            self._long = content

    def _changes(self, checkpoint: Checkpoint) -> Checkpoint:
        changes = {
            "follows": self._follows,
            "steps": {key: checkpoint.steps[key] for key in self._changed},
            "history": checkpoint.history[self._earlier_history :],
        }
        # A command sets the others before its first save, which is whole.
        return checkpoint.model_copy(update=changes | {"original": None, "kept": [], "shipped": {}})


def read_whole(store: Store, content: bytes) -> Checkpoint:
    """The stored checkpoint, with the parts that it follows."""
    parts = [parse_checkpoint(content, store.location)]
    while follows := parts[-1].follows:
        path = backup_path(_file_name(follows))
        if (earlier := store.read_backup(path)) is None or _hash(earlier) != follows:
            fault = "is missing" if earlier is None else "has been edited by hand, or is damaged"
            raise BlockedError(f"{path}, a part of the checkpoint in {store.location}, {fault}", LOST_CHECKPOINT)
        parts.append(parse_checkpoint(earlier, store.location))
    whole = parts.pop()
    for part in reversed(parts):
        whole.status, whole.stopped_at, whole.updated_at = part.status, part.stopped_at, part.updated_at
        whole.steps |= part.steps
        whole.history += part.history
    if parts:
        # A step that the runner has added stands after its parent.
        parents = dict.fromkeys(key.partition(".")[0] for key in whole.steps)
        places = {parent: index for index, parent in enumerate(parents)}
        whole.steps = dict(sorted(whole.steps.items(), key=lambda item: places[item[0].partition(".")[0]]))
    return whole


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _file_name(part: str) -> str:
    return f"checkpoint-{part}.json"
