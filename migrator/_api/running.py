"""The commands that walk a playbook: `run`, `plan`, `prepare` and `rollback`."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

from migrator._api.loading import Request, Source
from migrator._engine.execution import execute
from migrator._engine.journal import Journal
from migrator._engine.step import Boundary
from migrator._engine.way_back import Consent
from migrator._errors import INTERRUPTED, BlockedError, LockedError, MigratorError, PausedError, StepFailed
from migrator._report.model import Blocker, Event, Mode, Reach, Report, Status
from migrator._steps.branch import blob_from_git
from migrator._tools.orphans import wait_for_orphans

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
    return (confirm and _refusal(_walk(request, "plan", on_event), confirm)) or _walk(request, "run", on_event)


def rollback(
    playbook: Source,
    *,
    environment: str | None = None,
    inputs: Mapping[str, Any] | None = None,
    store: str | os.PathLike[str] | None = None,
    dry_run: bool = False,
    keep: Sequence[str] = (),
    accept_conflict: bool = False,
    confirm: Callable[[Report], bool] | None = None,
    on_event: OnEvent | None = None,
) -> Report:
    """Undo a finished or half-done run, or resume its undoing. It always rehearses before it begins."""
    request, back = Request(playbook, environment, inputs, store), Consent(keep, accept_conflict)
    if dry_run:
        return _walk(request, "plan", on_event, back)
    if confirm or not _is_going_back(request):
        return _refusal(_walk(request, "plan", on_event, back), confirm) or _walk(request, "run", on_event, back)
    return _walk(request, "run", on_event, back)


def _is_going_back(request: Request) -> bool:
    with suppress(MigratorError):
        return request.journal(writes=False).checkpoint.reversing is not None
    return False


def _refusal(rehearsal: Report, confirm: Callable[[Report], bool] | None) -> Report | None:
    if not rehearsal.ok:
        return rehearsal
    if confirm and rehearsal.verdict is not Reach.NOTHING and not confirm(rehearsal):
        declined = Blocker("", "the run was not confirmed, and nothing was changed")
        return replace(rehearsal, status="paused", exit_code=PausedError.exit_code, blockers=[declined])
    return None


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


def _walk(request: Request, mode: Mode, on_event: OnEvent | None, back: Consent | None = None) -> Report:
    emit = on_event or (lambda _: None)
    name, store = request.document.spec.name, request.store

    def opened(writes: bool) -> Journal:
        journal = request.journal(writes)
        if not back:
            journal.turn_forward()
        return journal

    try:
        # First without the lock, so that a bad playbook creates nothing.
        program = request.program(opened(writes=False).checkpoint.shipped)
        with nullcontext() if mode == "plan" else store.locked():
            if mode != "plan" or (store.markers.exists() and not store.holder()):
                wait_for_orphans(store.markers, lambda news: emit(Event(mode, "", name, "running", news)))
            report = execute(program, opened(writes=mode == "run"), mode, emit, blob_from_git, back)
        pauses = {task.id for task in program.tasks if issubclass(task.kind, Boundary)}
    except (BlockedError, LockedError, StepFailed) as error:
        status: Status = "failed" if isinstance(error, StepFailed) else "blocked"
        blocker = Blocker("", error.message, error.remedy, error.details)
        report = Report(
            name, request.environment, mode, status, exit_code=error.exit_code, blockers=[blocker], rollback=bool(back)
        )
        pauses = set()
    report.next_command = _next_rollback(request, report, back) if back else _next_command(request, report, pauses)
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
    return request.command("rollback" if "`migrate rollback`" in stop.remedy else report.mode)


def _next_rollback(request: Request, report: Report, back: Consent) -> str:
    flags = [word for name in back.keep for word in ("--keep", name)] + ["--accept-conflict"] * back.accept_conflict
    return "" if report.ok and report.mode == "run" else request.command("rollback", *flags)
