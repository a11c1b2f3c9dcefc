"""The commands that need no tool: `validate`, `status`, `skip` and `unlock`."""

import os
from collections.abc import Mapping
from typing import Any

from migrator._api.loading import Request, Source
from migrator._engine.journal import Journal
from migrator._errors import PlaybookError
from migrator._report.model import RunStatus, StepReport
from migrator._secrets import Secrets
from migrator._words import did_you_mean


def validate(
    playbook: Source, *, environment: str | None = None, inputs: Mapping[str, Any] | None = None
) -> list[StepReport]:
    """Check a playbook offline, in each of its environments unless one is given, and return its expanded steps."""
    request = Request(playbook, environment, inputs)
    for each in [environment] if environment else list(request.document.spec.environments or [None]):
        request.environment = each
        program = request.program(strict=False)
    return [StepReport(task.id, task.name, task.uses) for task in program.tasks]


def status(
    playbook: Source, *, environment: str | None = None, store: str | os.PathLike[str] | None = None
) -> RunStatus:
    """Say where a run stands, from its checkpoint alone."""
    return _status(_opened(Request(playbook, environment, None, store), writes=False), holding_lock=False)


def skip(
    playbook: Source,
    step: str | None = None,
    *,
    reason: str,
    environment: str | None = None,
    store: str | os.PathLike[str] | None = None,
) -> RunStatus:
    """Mark a step done without running it: by default, the one at which the run stopped."""
    if not reason.strip():
        raise PlaybookError("a skip needs a reason", "Say why with --reason: later reports show it.")
    request = Request(playbook, environment, None, store)
    _step_to_skip(_opened(request, writes=False), step)
    with request.store.locked():
        journal = _opened(request, writes=True)
        journal.skip(_step_to_skip(journal, step), _without_secrets(request, reason))
        return _status(journal, holding_lock=True)


def unlock(playbook: Source, *, environment: str | None = None, store: str | os.PathLike[str] | None = None) -> str:
    """Free the lock of a run that has died, and return who held it. A holder that is alive raises `LockedError`."""
    request = Request(playbook, environment, None, store)
    _require_environment(request)
    if holder := request.store.unlock():
        with request.store.locked():
            journal = request.journal(writes=True)
            journal.note("unlocked", detail=f"it was held by {holder}")
            journal.save()
    return holder


def _without_secrets(request: Request, text: str) -> str:
    secrets = Secrets()
    secrets.declare(list(request.program(strict=False).secret_values))
    secrets.suspect_environment(os.environ)
    return secrets.redact(text)


def _require_environment(request: Request) -> None:
    if request.environment is None and (environments := request.document.spec.environments):
        raise PlaybookError("this playbook has environments", f"Choose one with --env: {', '.join(environments)}.")


def _opened(request: Request, writes: bool) -> Journal:
    _require_environment(request)
    journal = request.journal(writes)
    if journal.checkpoint.reversing is None:
        journal.adopt(request.program(journal.checkpoint.shipped, strict=False))
    return journal


def _step_to_skip(journal: Journal, named: str | None) -> str:
    steps = journal.checkpoint.steps
    step = named or journal.checkpoint.stopped_at
    if not step:
        raise PlaybookError("the run has not stopped at a step", "Name the step. `migrate status` lists their ids.")
    if step not in steps:
        raise PlaybookError(f"no step has the id {step}", did_you_mean(step, steps, "ids"))
    if steps[step].finished:
        raise PlaybookError(f"the step {step} has finished already", "`migrate status` shows where the run stands.")
    return step


def _status(journal: Journal, holding_lock: bool) -> RunStatus:
    checkpoint, steps = journal.checkpoint, journal.steps()
    result = RunStatus(checkpoint.playbook, checkpoint.environment, checkpoint.status, steps, checkpoint.updated_at)
    result.history, result.rollback = checkpoint.history, checkpoint.reversing is not None
    result.holder = "" if holding_lock else journal.store.holder()
    if result.holder:
        result.status = "running"
    elif result.rollback and checkpoint.status == "done":
        result.status = "rolled back"
    elif not journal.started:
        result.status = "not started"
    elif checkpoint.status == "running":
        result.status = "interrupted"
    return result
