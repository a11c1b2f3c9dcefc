"""A run for commands that only look: like a dry run, it can write nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from migrator._engine.context import Context
from migrator._engine.execution import open_context
from migrator._engine.journal import Journal
from migrator._engine.program import Program
from migrator._steps import branch
from migrator._stores.folder import DEFAULT_FOLDER, FolderStore

_NO_PLAYBOOK = "(no playbook)"


@contextmanager
def read_only_run(program: Program | None = None) -> Iterator[Context]:
    """Without a program, from the current folder. No store is read."""
    program = program or Program(_NO_PLAYBOOK, None, Path.cwd(), [])
    journal = Journal(FolderStore(program.folder / DEFAULT_FOLDER, _NO_PLAYBOOK, None), _NO_PLAYBOOK, None, False)
    with open_context(program, journal, "plan", branch) as context:
        yield context
