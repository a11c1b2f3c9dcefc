"""Sets up what a run needs, runs it, and clears up after it."""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from migrator._engine.checkpoint import Journal
from migrator._engine.context import Context
from migrator._engine.editor import Editor
from migrator._engine.files import Files
from migrator._engine.program import Program
from migrator._engine.runner import Runner
from migrator._files import private_folder
from migrator._report.model import Event, Mode, Report
from migrator._secrets import Secrets
from migrator._stores.folder import FolderStore


def scratch_folder(store: FolderStore) -> Path:
    """Where a run keeps plans and copies. Its place is fixed, so that the next run finds what a crash left."""
    return store.folder / "scratch"


def execute(program: Program, journal: Journal, mode: Mode, on_event: Callable[[Event], None]) -> Report:
    """Outside a dry run, the caller holds the store's lock."""
    secrets = Secrets()
    secrets.declare(list(program.secret_values))
    secrets.suspect_environment(os.environ)
    dry = mode == "plan"
    with ExitStack() as cleanup:
        if dry:
            scratch = logs = Path(tempfile.mkdtemp(prefix="migrator-")).resolve()
        else:
            shutil.rmtree(scratch_folder(journal.store), ignore_errors=True)
            scratch = private_folder(scratch_folder(journal.store))
            logs = private_folder(journal.store.folder / "logs")
        cleanup.callback(_remove_unless_in_use, scratch)
        files = Files(dry, scratch)
        editor = Editor(program, files, secrets, None if dry else journal.store)
        context = Context(program, mode, journal, files, editor, secrets, scratch, logs, cleanup)
        return Runner(context, on_event).run()


def _remove_unless_in_use(scratch: Path) -> None:
    # After a second Ctrl-C a child is still at work there. The next run waits for it, and then clears up.
    if not any(scratch.glob("*.child")):
        shutil.rmtree(scratch, ignore_errors=True)
