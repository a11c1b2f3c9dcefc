"""Sets up what a run needs, runs it, and clears up after it."""

import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from migrator._engine.context import Context, Run
from migrator._engine.editor import Editor
from migrator._engine.files import Files
from migrator._engine.journal import Journal
from migrator._engine.program import Program
from migrator._engine.reversal import reversed_program
from migrator._engine.runner import Runner
from migrator._engine.scratch import scratch_folder
from migrator._engine.way_back import Consent
from migrator._errors import MigratorError
from migrator._files import private_folder
from migrator._report.model import Event, Mode, Report
from migrator._secrets import Secrets


def execute(
    program: Program,
    journal: Journal,
    mode: Mode,
    on_event: Callable[[Event], None],
    history: Callable[[Run, Path, str], bytes | None],
    back: Consent | None = None,
) -> Report:
    """With `back`, undo the run. Outside a dry run, the caller holds the store's lock."""
    secrets = Secrets()
    secrets.declare(list(program.secret_values))
    secrets.suspect_environment(os.environ)
    dry, store, children = mode == "plan", journal.store, set[int]()
    with ExitStack() as cleanup:
        scratch, lifeline = cleanup.enter_context(scratch_folder(None if dry else store.folder, children))
        logs, markers = (scratch if dry else private_folder(each) for each in (store.folder / "logs", store.markers))
        files = Files(dry, scratch)
        editor = Editor(program, files, secrets, store, rehearsing=dry)
        context = Context(
            program, mode, journal, files, editor, secrets, scratch, logs, markers, lifeline, children, cleanup
        )
        if back:
            context.blob_from_history = partial(history, Run(context))
            try:
                context.program = reversed_program(context, back)
            except MigratorError as error:
                error.message, error.remedy, *error.details = map(
                    secrets.redact, [error.message, error.remedy, *error.details]
                )
                raise
        try:
            report = Runner(context, on_event).run()
        finally:
            store.left_a_child = bool(children)
        if report.ok and mode == "run":
            shutil.rmtree(markers, ignore_errors=True)
        return report
