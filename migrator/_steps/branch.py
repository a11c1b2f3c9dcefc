"""The repository around a folder: the branch that colleagues deploy from, and its history."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from migrator._errors import AwaitingMerge
from migrator._files import relative
from migrator._system.git import Branch, Repository
from migrator.sdk import Run

_SET_BY_CI = ("CI", "GITHUB_ACTIONS", "TF_BUILD", "JENKINS_URL", "CODEBUILD_BUILD_ID")


def default_branch(run: Run, folder: Path) -> tuple[Repository, Branch] | None:
    """None where edits are local: outside git, without a remote, or because the playbook says so."""
    repository = Repository.around(run.processes, folder) if run.playbook.code_before_state else None
    remote = repository.upstream() if repository else None
    if not (repository and remote):
        return None
    return repository, repository.last_seen_default_branch(remote) if run.dry else repository.fetch_default_branch(
        remote
    )


def earlier_content(run: Run, path: Path, blob: str) -> bytes | None:
    repository = Repository.around(run.processes, path.resolve().parent)
    return repository.earlier_content(path, blob) if repository else None


def require_merged(run: Run, files: Sequence[Path]) -> None:
    if not (upstream := default_branch(run, files[0].parent)):
        return
    repository, branch = upstream
    differing = [
        *repository.differing(branch, files, [run.folder], lambda _: False),
        *repository.deleted(branch, files),
    ]
    if differing:
        raise AwaitingMerge(
            f"these files are not the same on {branch.name}, and what a CI job edits is lost with it",
            "Merge the edits with the manifest, and run the same command again on that commit. "
            "If this job commits them itself, set `edits: local` in the playbook."
            + for_submodules(repository, differing),
            details=sorted(relative(path, run.folder) for path in differing),
        )


def for_submodules(repository: Repository, differing: Iterable[Path]) -> str:
    """What to add to the remedy for files that are not merged."""
    if not any(map(repository.is_in_submodule, differing)):
        return ""
    return (
        " A file in a submodule is compared with the commit that the branch records for it: push its edits, merge the "
        "submodule's new commit, and after the pull run `git submodule update --init --recursive`."
    )


def patch(run: Run, files: Sequence[Path]) -> bytes:
    repository = Repository.around(run.processes, run.folder)
    return repository.patch(files) if repository else b""


def is_ci() -> bool:
    return any(os.environ.get(name, "").lower() not in ("", "0", "false") for name in _SET_BY_CI)
