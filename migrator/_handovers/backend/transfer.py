"""Carries every workspace from one backend to another: lock, back up, copy, verify, prove, fence, unlock."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any

from migrator._errors import MigratorError
from migrator._handovers.backend.contents import Held, History, Side, Verdict, examine, fence, judge, require_undamaged
from migrator._handovers.backend.proof import Prover, pending
from migrator._handovers.backend.survey import Survey, locked
from migrator._identity import holder
from migrator._owners.terraform.backends.base import Backend, Stored
from migrator.sdk import BlockedError, Blockers, Run, StepFailed, fault_point

# A source that is written in spite of its lock is copied again.
_MOST_ROUNDS = 3


@dataclass(frozen=True)
class _Copied:
    """The source as it may be fenced."""

    version: Any
    digest: str
    needs_proof: bool


class Transfer:
    def __init__(self, run: Run, source: Backend, destination: Backend, earlier: Mapping[str, Any]) -> None:
        """`earlier` is the record of the move that this one takes back."""
        self._run = run
        self._source = source
        self._destination = destination
        self._earlier = earlier

    def _noted(self, name: str) -> list[Any]:
        return [*self._earlier.get(name, []), *self._run.record.undo.get(name, [])]

    def _pair(self, workspace: str) -> str:
        """What has been done is noted by both places, since `to` may be changed while a run is unfinished."""
        return " and ".join(sorted(side.place(workspace) for side in (self._source, self._destination)))

    def _history(self, workspace: str) -> History:
        pair = self._pair(workspace)
        return History(
            {digest: lineage for name, digest, lineage in self._noted("verified") if name == pair},
            pair in self._run.record.undo.get("begun", []),
            self._source.is_direct and self._destination.is_direct,
        )

    def _judge(self, workspace: str, ours: Stored | None, theirs: Stored | None) -> tuple[Verdict, Held]:
        source = Side(self._source.place(workspace), examine(ours))
        destination = Side(self._destination.place(workspace), examine(theirs))
        # Going back, this may be a copy that was cut off, beside an old place that is still in use.
        cut_off = {*self._earlier.get("begun", [])} - {*self._earlier.get("read_back", [])}
        if self._pair(workspace) in cut_off and source.held.kind == "damaged" and destination.held.is_state:
            return "fence", source.held
        is_under_way = bool(self._earlier) or any(self._history(name).verified for name in self._workspaces)
        verdict = judge(source, destination, self._history(workspace), is_under_way)
        is_over = (
            verdict == "fence"
            and not self._source.is_direct
            and source.held.digest in self._history(workspace).verified
        )
        return "moved" if is_over and self._run.record.finished else verdict, source.held

    @cached_property
    def _may_read_destination(self) -> bool:
        # On some backends `init` writes.
        return self._destination.is_direct or self._run.mode == "run"

    @cached_property
    def _workspaces(self) -> list[str]:
        names = [*self._source.workspaces(), *(self._destination.workspaces() if self._may_read_destination else ())]
        return [name for name in dict.fromkeys(names) if self._source.place(name) != self._destination.place(name)]

    def left_locked(self) -> list[str]:
        """The places that a killed run of ours still holds."""
        sides = (self._source, self._destination) if self._noted("locks") else ()
        holders = {side.place(name): side.holder(name) or {} for name in self._workspaces for side in sides}
        return [place for place, lock in holders.items() if lock.get("ID") in self._noted("locks")]

    def survey(self, survey: Survey) -> None:
        """Reads both sides of every workspace, and notes whatever would stop the move."""
        for name in self._workspaces:
            survey.blocked[name] = None
            with survey.blockers.collect():
                self._survey_one(name, survey)
            if name in survey.blocked or (name in survey.found and survey.found[name][0] != "moved"):
                for side in (self._source, self._destination):
                    with survey.blockers.collect():
                        if (lock := side.holder(name)) and lock.get("ID") not in self._noted("locks"):
                            survey.locks[side.place(name)] = lock

    def _survey_one(self, name: str, survey: Survey) -> None:
        ours = self._source.read(name)
        try:
            if ours:
                self._destination.refuse_name(name)
            theirs = self._destination.read(name) if self._may_read_destination else None
            verdict, held = self._judge(name, ours, theirs)
        except BlockedError as error:
            survey.blockers.add(error)
            held = survey.blocked[name] = examine(ours)
            require_undamaged(Side(self._source.place(name), held))
            return
        del survey.blocked[name]
        survey.is_default_vacant |= name == "default" and self._may_read_destination and theirs is None
        if verdict != "nothing":
            survey.found[name] = (verdict, held)

    def check_access(self, workspaces: Sequence[str], blockers: Blockers) -> None:
        """One refusal for each side, since the other workspaces would only repeat it."""
        for side in (self._source, self._destination):
            with blockers.collect():
                for name in workspaces:
                    side.require_writable(name)

    def carry(self, workspaces: Sequence[str], lock_id: str, prover: Prover) -> None:
        with self._locks(workspaces, lock_id):
            for _ in range(_MOST_ROUNDS):
                # Nothing is fenced until all is proven, so that a failure leaves everyone where they were.
                copied = {name: self._copy(name) for name in workspaces}
                for name in (name for name, each in copied.items() if each and each.needs_proof):
                    self._run.warnings += pending(name, prover.prove(name, partial(self._content, name)))
                if not (workspaces := [name for name, version in copied.items() if not self._fence(name, version)]):
                    return
                self._run.warn(
                    f"{self._source.place(workspaces[0])} was written in spite of its lock, and was copied again."
                )
        raise StepFailed(
            f"{self._source.place(workspaces[0])} keeps being written in spite of its lock",
            "Stop whatever applies with `-lock=false`, then run the same command again.",
        )

    @contextmanager
    def _locks(self, workspaces: Sequence[str], lock_id: str) -> Iterator[None]:
        for name in self._workspaces:
            for side in (self._source, self._destination):
                for stale in set(self._noted("locks")) - {lock_id}:
                    side.unlock(name, stale)
        created = datetime.now(UTC).isoformat().replace("+00:00", "Z")
        info = {"ID": lock_id, "Operation": "migrate: moving this state", "Who": holder(), "Created": created}
        try:
            for name in workspaces:
                if not self._source.lock(name, info):
                    raise locked({self._source.place(name): self._source.holder(name) or {}})
                fault_point("source locked")
                if (self._destination.holder(name) or {}).get("ID") == lock_id:
                    raise BlockedError(
                        f"{self._source.place(name)} and {self._destination.place(name)} are one place",
                        "To spell a backend otherwise, edit its block and run `terraform init -reconfigure`.",
                    )
            yield
        except BaseException:
            # The next run frees what cannot be freed now.
            with suppress(MigratorError):
                self._unlock(workspaces, lock_id)
            raise
        self._unlock(workspaces, lock_id)

    def _unlock(self, workspaces: Sequence[str], lock_id: str) -> None:
        for name in workspaces:
            self._source.unlock(name, lock_id)

    def _content(self, workspace: str) -> bytes:
        return stored.content if (stored := self._source.read(workspace)) else b""

    def _copy(self, workspace: str) -> _Copied | None:
        """None if the source is fenced."""
        context = self._run
        ours, theirs = self._source.read(workspace), self._destination.read(workspace)
        verdict, held = self._judge(workspace, ours, theirs)
        if ours is None or verdict == "moved":
            if ours:
                self._source.settle(workspace, ours)
            return None
        pair = self._pair(workspace)
        self._back_up(ours, held)
        if verdict == "copy":
            if theirs:
                self._back_up(theirs, examine(theirs))
            # A copy of the very bytes can be known again, even if we die before we have read it back.
            known = [[pair, held.digest, held.lineage]] * self._history(workspace).keeps_lineage
            context.record_undo({"begun": [pair], "verified": known})
            self._run.progress(f"copying the workspace {workspace} to {self._destination.place(workspace)}")
            if not self._destination.write(workspace, ours.content, theirs):
                raise StepFailed(
                    f"{self._destination.place(workspace)} was written meanwhile", "Run the same command again."
                )
            fault_point("copied")
            theirs = self._destination.read(workspace)
            self._require_same(workspace, ours, theirs)
        assert theirs
        self._destination.settle(workspace, theirs)
        is_same = verdict == "copy" or ours.content == theirs.content
        if is_same:
            both = [[pair, each.digest, each.lineage] for each in (held, examine(theirs))]
            context.record_undo({"verified": both, "read_back": [pair]})
        # A destination that has been written since is ahead, and has another plan by right.
        is_copy = is_same or examine(theirs).digest in self._history(workspace).verified
        return _Copied(ours.version, held.digest, needs_proof=is_copy and held.kind == "state")

    def _back_up(self, stored: Stored, held: Held) -> None:
        if held.kind != "fence":
            name = f"{held.lineage}-{held.serial}" if held.is_state else hashlib.sha256(stored.content).hexdigest()
            backup = self._run.backups().save(f"terraform-{name}.tfstate", stored.content)
            self._run.record_undo({"backups": [backup]})

    def _require_same(self, workspace: str, ours: Stored, theirs: Stored | None) -> None:
        def essence(stored: Stored) -> Any:
            data = json.loads(stored.content)
            return data.get("resources") or [], data.get("outputs") or {}

        if not theirs or (
            ours.content != theirs.content and (self._destination.is_direct or essence(ours) != essence(theirs))
        ):
            raise StepFailed(
                f"{self._destination.place(workspace)} does not hold what was written to it",
                "The old place is still in use. Find out what changes it, then run the same command again.",
            )

    def _fence(self, workspace: str, copied: _Copied | None) -> bool:
        """False if the source is no longer what was copied."""
        if copied is None:
            return True
        if not self._source.is_direct:
            return examine(self._source.read(workspace)).digest == copied.digest
        fault_point("before the fence")
        return self._source.write(workspace, fence(self._destination.place(workspace)), Stored(b"", copied.version))
