"""The commands that walk a playbook: `run`, `plan` and `prepare`."""

import os
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from migrator._api.loading import Request, Source
from migrator._engine.execution import execute, scratch_folder
from migrator._engine.step import Boundary
from migrator._errors import INTERRUPTED, BlockedError, LockedError, PausedError
from migrator._report.model import Blocker, Event, Mode, Reach, Report
from migrator._tools.process import wait_for_orphans

OnEvent = Callable[[Event], None]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run. Its checkpoint is saved, and `report` says how far it came."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report


def run(
    playbook: Source,
    *,
    environment: str | None = None,
    inputs: Mapping[str, Any] | None = None,
    store: str | os.PathLike[str] | None = None,
    confirm: Callable[[Report], bool] | None = None,
    on_event: OnEvent | None = None,
) -> Report:
    """Run a playbook, or resume it. With `confirm` it rehearses first, and goes on only if that returns true."""
    request = Request(playbook, environment, inputs, store)
    if confirm:
        rehearsal = _walk(request, "plan", on_event)
        if not rehearsal.ok:
            return rehearsal
        if rehearsal.verdict is not Reach.NOTHING and not confirm(rehearsal):
            declined = Blocker("", "the run was not confirmed, and nothing was changed")
            return replace(rehearsal, status="paused", exit_code=PausedError.exit_code, blockers=[declined])
    return _walk(request, "run", on_event)


def plan(
    playbook: Source,
    *,
    environment: str | None = None,
    inputs: Mapping[str, Any] | None = None,
    store: str | os.PathLike[str] | None = None,
    on_event: OnEvent | None = None,
) -> Report:
    """Rehearse on copies of the files and states. Nothing is written: not to AWS, a backend or your folder."""
    return _walk(Request(playbook, environment, inputs, store), "plan", on_event)


def prepare(
    playbook: Source,
    *,
    environment: str | None = None,
    inputs: Mapping[str, Any] | None = None,
    store: str | os.PathLike[str] | None = None,
    on_event: OnEvent | None = None,
) -> Report:
    """Make only the next stage's file edits, to be committed in a pull request."""
    return _walk(Request(playbook, environment, inputs, store), "prepare", on_event)


def _walk(request: Request, mode: Mode, on_event: OnEvent | None) -> Report:
    emit = on_event or (lambda _: None)
    name, store = request.document.spec.name, request.store()
    try:
        # First without the lock, so that a bad playbook creates nothing.
        pinned = request.journal(writes=False).checkpoint.shipped
        program = request.program(pinned)
        with nullcontext() if mode == "plan" else store.locked():
            if mode != "plan":
                wait_for_orphans(scratch_folder(store), lambda news: emit(Event(mode, "", name, "running", news)))
            report = execute(program, request.journal(writes=mode == "run"), mode, emit)
        pauses = {task.id for task in program.tasks if issubclass(task.kind, Boundary)}
    except (BlockedError, LockedError) as error:
        blocker = Blocker("", error.message, error.remedy, error.details)
        report = Report(name, request.environment, mode, "blocked", exit_code=error.exit_code, blockers=[blocker])
        pauses = set()
    report.next_command = _next_command(request, report, pauses)
    if report.exit_code == INTERRUPTED:
        raise Interrupted(report)
    return report


def _next_command(request: Request, report: Report, pauses: set[str]) -> str:
    if report.ok:
        is_over = report.mode == "run" or (
            report.mode == "plan" and all(s.status in ("done", "skipped") for s in report.steps)
        )
        return "" if is_over else request.command("run")
    stop = report.blockers[0]
    if stop.step in pauses and "migrate skip" in stop.remedy:
        return request.command("skip", stop.step, "--reason", "...")
    return request.command(report.mode)
