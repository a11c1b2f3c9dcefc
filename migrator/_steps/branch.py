"""The repository around a folder: the branch that colleagues deploy from, and its history."""

from pathlib import Path

from migrator._engine.context import Run
from migrator._steps.commands import processes
from migrator._tools.git import Branch, Repository


def default_branch(run: Run, folder: Path) -> tuple[Repository, Branch] | None:
    """None where edits are local: outside git, without a remote, or because the playbook says so."""
    repository = Repository.around(processes(run), folder) if run._context.program.code_before_state else None
    remote = repository.upstream() if repository else None
    if not (repository and remote):
        return None
    return repository, repository.last_seen_default_branch(remote) if run.dry else repository.fetch_default_branch(
        remote
    )


def blob_from_git(run: Run, path: Path, blob: str) -> bytes | None:
    repository = Repository.around(processes(run), path.parent)
    return repository.blob(blob) if repository else None
