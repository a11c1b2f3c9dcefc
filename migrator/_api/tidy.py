"""The `tidy` command."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from migrator._api.loader import Request, Source
from migrator._api.run import Interrupted
from migrator._engine.checkpoint import Checkpoint
from migrator._engine.execution import execute
from migrator._engine.manifest import read_manifest
from migrator._errors import INTERRUPTED, BlockedError, LockedError, StepFailed
from migrator._owners.terraform.steps.tidy import tidying_tasks
from migrator._report.combined import combined, stopped_by
from migrator._report.model import Event
from migrator._report.results import Report
from migrator._steps import branch
from migrator._words import listing


def tidy(
    playbook: Source,
    *,
    inputs: Mapping[str, Any] | None = None,
    store: str | os.PathLike[str] | None = None,
    on_event: Callable[[Event], None] | None = None,
) -> Report:
    """Remove the spent `import`, `moved` and `removed` blocks, once every environment has finished."""
    request = Request(playbook, None, inputs, store)
    each = request.in_each_environment()
    try:
        if unfinished := [one.environment or "" for one in each if not one.has_finished()]:
            raise BlockedError(
                "the run has not finished" + f" in {listing(unfinished)}" * any(unfinished),
                "Until then a state needs those blocks. Finish the run, or give the --store that it had.",
            )
        report = combined(_tidy(one, on_event or (lambda _: None)) for one in each)
    except (BlockedError, LockedError, StepFailed) as error:
        report = stopped_by(error, request.document.spec.name, None, "tidy")
    if report.exit_code == INTERRUPTED:
        raise Interrupted(report)
    return replace(report, mode="tidy", next_command="" if report.ok else request.command("tidy"))


def _tidy(request: Request, on_event: Callable[[Event], None]) -> Report:
    journal = request.journal(writes=False)
    program = request.program(journal.checkpoint.shipped, strict=False)
    tasks = tidying_tasks(program, read_manifest(program.folder, program.name))
    # These steps are no part of the run, whose checkpoint stays as it is.
    journal.checkpoint = Checkpoint(playbook=program.name, environment=program.environment)
    with request.store.locked():
        return execute(replace(program, steps=tasks, outputs=lambda _: {}), journal, "prepare", on_event, branch)
