"""What counts as merged, whatever the shape of the repository."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from support import commit_and_push, git, with_upstream, write

from migrator import BlockedError
from migrator._system.git import Repository
from migrator._system.process import Processes


@dataclass
class Supervisor:
    scratch: Path
    lifeline: int
    children_at_work: set = field(default_factory=set)

    def __post_init__(self):
        self.logs = self.markers = self.scratch

    def seconds_left(self):
        return None


@pytest.fixture
def remote(tmp_path_factory, monkeypatch):
    settings = {"COUNT": "1", "KEY_0": "protocol.file.allow", "VALUE_0": "always"}
    for name, value in settings.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    write("infra/main.tf", "# a\n# b\n")
    return with_upstream(tmp_path_factory.mktemp("remote"), ["ignored.tf"])


@pytest.fixture
def repository(remote, tmp_path_factory):
    with Path(os.devnull).open() as lifeline:
        folder = tmp_path_factory.mktemp("git")
        yield Repository.around(Processes(Supervisor(folder, lifeline.fileno()), folder), Path.cwd())


def unmerged(repository, *folders):
    folders = [Path(each).absolute() for each in folders or ["infra"]]
    files = [path for folder in folders for path in folder.glob("*.tf")]
    found = repository.differing(repository.fetch_default_branch("origin"), files, folders, lambda p: p.suffix == ".tf")
    return sorted({os.path.relpath(each) for each in found})


def relink(link, target):
    Path(link).unlink(missing_ok=True)
    Path(link).symlink_to(target)


def test_links_count_with_what_they_lead_to(repository):
    for name in ("one/a.tf", "two/a.tf"):
        write(name, "# same\n")
    relink("current", "one")
    relink("infra/a.tf", "../current/a.tf")
    commit_and_push()
    assert unmerged(repository, "infra", "current") == []

    write("one/a.tf", "# more\n")
    assert unmerged(repository) == unmerged(repository, "current") == ["one/a.tf"]

    relink("current", "two")
    assert unmerged(repository) == unmerged(repository, "current") == ["current"]

    git("checkout", ".")
    relink("infra/a.tf", "../two/a.tf")
    relink("infra/new.tf", "../two/a.tf")
    assert unmerged(repository) == ["infra/a.tf", "infra/new.tf"]


@pytest.mark.parametrize(
    ("committed", "attributes", "settings"),
    [
        (b"# a\r\n# b\r\n", "", {"core.autocrlf": "true"}),
        (b"# a\r\n# b\n", "", {"core.autocrlf": "input"}),
        (b"# a\n# b\n", "", {"core.autocrlf": "true"}),
        (b"# a\r\n# b\r\n", "*.tf text=auto", {}),
        (b"# a\n# b\n", "*.tf text eol=crlf", {}),
        (b"# $Id$\n", "*.tf ident", {}),
        (b"# a\n", "*.tf filter=case", {"filter.case.smudge": "tr a A", "filter.case.clean": "tr A a"}),
    ],
)
def test_what_git_converts_is_no_difference(repository, committed, attributes, settings):
    main = Path("infra/main.tf")
    main.write_bytes(committed)
    commit_and_push()
    Path(".git/info/attributes").write_text(attributes)
    for name, value in settings.items():
        git("config", name, value)
    main.unlink()
    git("checkout", ".")
    assert (git("status", "--porcelain"), unmerged(repository)) == ("", [])

    main.write_bytes(main.read_bytes() + b"# c\r\n")
    assert unmerged(repository) == ["infra/main.tf"]


@pytest.fixture
def submodules(remote, tmp_path_factory):
    """`modules`, with `modules/inner` within it."""
    inner, outer = (tmp_path_factory.mktemp(name) for name in ("inner", "outer"))
    for folder in (inner, outer):
        git("init", "-q", cwd=folder)
        write(folder / "main.tf", "# a\n")
        write(folder / ".gitignore", "local.tf\n")
        if folder == outer:
            git("submodule", "add", str(inner), "inner", cwd=outer)
        git("add", "-A", cwd=folder)
        git("commit", "-qm", "First", cwd=folder)
    git("submodule", "add", str(outer), "modules")
    git("submodule", "update", "--init", "--recursive")
    commit_and_push()
    return outer


def test_submodule_is_compared_with_the_commit_that_the_branch_records(repository, submodules):
    folders = ("infra", "modules", "modules/inner")
    write("modules/inner/local.tf", "# ignored\n")
    assert unmerged(repository, *folders) == []

    write("modules/inner/main.tf", "# dirty\n")
    write("modules/inner/new.tf", "# new\n")
    Path("modules/main.tf").unlink()
    changed = ["modules/inner/main.tf", "modules/inner/new.tf", "modules/main.tf"]
    assert unmerged(repository, *folders) == changed
    branch = repository.fetch_default_branch("origin")
    assert repository.differing_below(branch, Path("modules/inner")) == [Path("modules/inner/main.tf")]
    assert repository.deleted(branch, [Path("modules/main.tf").absolute()]) == [Path("modules/main.tf").absolute()]

    for folder in ("modules/inner", "modules"):
        git("add", "-A", cwd=folder)
        git("commit", "-qm", "Change", cwd=folder)
    assert unmerged(repository, *folders) == changed
    commit_and_push()
    assert unmerged(repository, *folders) == []


def test_submodule_that_lacks_the_recorded_commit_differs_until_it_is_updated(repository, submodules):
    git("commit", "-qm", "Later", "--allow-empty", cwd=submodules)
    git("update-index", "--cacheinfo", f"160000,{git('rev-parse', 'HEAD', cwd=submodules).strip()},modules")
    git("commit", "-qm", "Update")
    git("push", "-q", "origin", "trunk")
    assert unmerged(repository, "modules") == ["modules/main.tf"]
    git("submodule", "update")
    assert unmerged(repository, "modules") == []


def test_submodule_that_is_not_checked_out_blocks_only_what_reads_it(repository, submodules):
    git("submodule", "deinit", "--force", "modules")
    assert unmerged(repository) == []
    with pytest.raises(BlockedError, match="git submodule update --init"):
        unmerged(repository, "modules")


def test_patch_holds_an_edit_within_a_submodule(repository, submodules, tmp_path_factory):
    file = write("modules/main.tf", "# a\n# b\n").absolute()
    (patch := tmp_path_factory.mktemp("patch") / "edits.patch").write_bytes(repository.patch([file]))
    git("checkout", ".", cwd="modules")
    git("apply", str(patch))
    assert file.read_text() == "# a\n# b\n"


def test_remote_without_a_head_has_its_only_branch_or_the_one_named_here(repository, remote):
    git("symbolic-ref", "HEAD", "refs/heads/gone", cwd=remote)
    git("remote", "set-head", "origin", "--delete")
    assert (repository.fetch_default_branch("origin").name, unmerged(repository)) == ("origin/trunk", [])

    write("infra/main.tf", "# unmerged\n")
    commit_and_push("feature")
    with pytest.raises(BlockedError, match=r"(?s)no default branch was found.*git remote set-head origin BRANCH"):
        unmerged(repository)

    git("remote", "set-head", "origin", "trunk")
    assert unmerged(repository) == ["infra/main.tf"]
    shutil.rmtree(remote)
    assert repository.last_seen_default_branch("origin").commit == git("rev-parse", "origin/trunk").strip()
