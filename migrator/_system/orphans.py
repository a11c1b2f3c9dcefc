"""The programs whose end a run did not see. Their markers say what they were, and so what is theirs to clear up."""

import fcntl
import json
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import not_
from pathlib import Path

from migrator._system.polling import poll


@dataclass(frozen=True)
class Orphan:
    pid: int
    label: str
    # What it worked on.
    subject: str
    started: float
    stdout: str
    # Whether what it started is of no use without it, as a provider is.
    owns_children: bool
    last_seen: float

    def output(self) -> str:
        return Path(self.stdout).read_text(errors="replace") if Path(self.stdout).exists() else ""

    def was_alive_at(self, moment: float) -> bool:
        return self.started <= moment <= self.last_seen + 1


def _read(marker: Path) -> Orphan | None:
    try:
        pid, label, subject, started, stdout, owns_children = json.loads(marker.read_bytes())
        last_seen = max(each.stat().st_mtime for each in (marker, Path(stdout)) if each.exists())
    except (OSError, ValueError):
        return None
    return Orphan(pid, label, subject, started, stdout, owns_children, last_seen)


def dead_orphans(markers: Path) -> list[Orphan]:
    return [orphan for marker in markers.glob("*.child") if not _is_at_work(marker) and (orphan := _read(marker))]


def wait_for_orphans(markers: Path, on_wait: Callable[[str], None]) -> None:
    for marker in markers.glob("*.child"):
        if _is_at_work(marker):
            orphan = _read(marker)
            on_wait(f"waiting for {f'process {orphan.pid}' if orphan else 'a program'}, which an earlier run started")
            poll(partial(_is_at_work, marker), not_, interval=0.1)
        end_strays(marker)


def end_strays(marker: Path) -> None:
    """A killed Terraform or Pulumi leaves its plugins. That they hold its marker proves the process group ours."""
    orphan = _read(marker)
    if orphan and orphan.owns_children and _is_held(marker):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(orphan.pid, signal.SIGKILL)


def _is_held(marker: Path) -> bool:
    with suppress(FileNotFoundError), marker.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _is_at_work(marker: Path) -> bool:
    # The lock may live on in a daemon that the child started.
    return _is_held(marker) and (not (orphan := _read(marker)) or _is_running(orphan.pid))


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, PermissionError):
        return False
    with suppress(OSError):
        # In a container, nothing may ever collect an orphan that has ended.
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][:1] != "Z"
    return True
