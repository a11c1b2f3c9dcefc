"""In a repository with an upstream, the state waits for the merge."""

import shutil
from pathlib import Path

import pytest
from support import assert_ok, blocker, commit_and_push, git, playbook, shell, step, tf, tree, with_upstream, write

import migrator
from migrator._files import blob_id


def forget(name):
    return step("terraform.forget", {"terraform": "infra", "resources": f"terraform_data.{name}"})


@pytest.fixture
def upstream(infra, tmp_path_factory):
    infra.create('resource "terraform_data" "a" {}\n\nresource "terraform_data" "b" {}\n')
    return with_upstream(tmp_path_factory.mktemp("upstream"), ignored=["*.tfstate*"])


def test_state_is_written_only_once_the_edits_are_on_the_default_branch(infra, upstream):
    path = playbook(forget("a"), shell("touch ran"), forget("b"))
    files = tree()
    assert "will pause" in assert_ok(migrator.plan(path)).warnings[0]
    assert tree() == files

    paused = migrator.run(path)

    assert (paused.exit_code, paused.blockers[0].details) == (4, ["infra/main.tf"])
    assert "origin/trunk" in blocker(paused)
    assert (infra.main.read_text().count("removed {"), len(infra.ids()), Path("ran").exists()) == (2, 2, False)
    assert migrator.status(path).status == "paused"
    assert ".migrator" not in git("status", "--porcelain")

    commit_and_push("feature")
    assert (migrator.run(path).exit_code, len(infra.ids())) == (4, 2)

    commit_and_push("trunk")
    assert_ok(migrator.run(path))
    assert (infra.ids(), Path("ran").exists()) == ({}, True)


def test_edits_that_were_merged_and_then_reverted_do_not_count(infra, upstream, tmp_path_factory):
    path = playbook(forget("a"))
    assert_ok(migrator.prepare(path))
    commit_and_push("trunk")
    colleague = tmp_path_factory.mktemp("colleague")
    git("clone", "-q", str(upstream), ".", cwd=colleague)
    git("revert", "--no-edit", "HEAD", cwd=colleague)
    git("push", "-q", cwd=colleague)
    assert (migrator.run(path).exit_code, len(infra.ids())) == (4, 2)


def test_unreachable_upstream_blocks_and_local_edits_do_not_ask(infra, upstream):
    git("remote", "set-url", "origin", str(upstream / "gone"))
    assert migrator.run(playbook(forget("a"))).exit_code == 3
    assert_ok(migrator.run(playbook(forget("a"), edits="local")))
    assert list(infra.ids()) == ["b"]


def test_unmerged_code_behind_a_link_waits(infra, upstream):
    write("shared/common.tf", "")
    Path("infra/common.tf").symlink_to("../shared/common.tf")
    path = playbook(tf("apply", expect=[{"action": "create", "address": "terraform_data.c"}]))
    commit_and_push()
    write("shared/common.tf", 'resource "terraform_data" "c" {}\n')
    paused = migrator.run(path)
    assert (paused.exit_code, len(infra.ids())) == (4, 2)
    assert paused.blockers[0].details == ["shared/common.tf"]


def test_values_that_git_has_wait_too_and_nobody_is_told_to_commit_others(infra, upstream):
    infra.add('variable "v" {}\nlocals {\n  names = file("${path.module}/../names.txt")\n}')
    for name in ("infra/terraform.tfvars", "names.txt"):
        write(name, "v = 1\n")
    assert_ok(migrator.prepare(path := playbook(forget("a"))))
    commit_and_push()
    for name in ("infra/terraform.tfvars", "names.txt", "infra/secret.auto.tfvars"):
        write(name, "v = 2\n")
    assert migrator.run(path).blockers[0].details == ["infra/terraform.tfvars", "names.txt"]


def with_a_submodule(infra, upstream, folder):
    write(folder / "main.tf", 'output "o" {\n  value = 1\n}\n')
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "First"]):
        git(*command, cwd=folder)
    git("-c", "protocol.file.allow=always", "submodule", "add", str(folder), "modules")
    infra.add('module "m" {\n  source = "../modules"\n}')
    infra("init")


def with_crlf(infra, upstream, folder):
    Path("infra/other.tf").write_bytes(b"# From Windows\r\n")
    commit_and_push()
    git("config", "core.autocrlf", "true")


def without_a_head(infra, upstream, folder):
    git("symbolic-ref", "HEAD", "refs/heads/gone", cwd=upstream)
    git("remote", "set-head", "origin", "--delete")


@pytest.mark.sweep
@pytest.mark.parametrize("arrange", [with_a_submodule, with_crlf, without_a_head])
def test_merge_ends_the_pause(infra, upstream, tmp_path_factory, arrange):
    arrange(infra, upstream, tmp_path_factory.mktemp("module"))
    path = playbook(forget("a"))
    commit_and_push()
    assert migrator.run(path).blockers[0].details == ["infra/main.tf"]
    commit_and_push()
    assert_ok(migrator.plan(path))
    assert_ok(migrator.run(path))
    assert (list(infra.ids()), infra.is_clean()) == (["b"], True)


CRLF = ["core.autocrlf=true"]
FILTER = ["filter.f.smudge=sed s/STORED/HERE/", "filter.f.clean=sed s/HERE/STORED/"]


@pytest.mark.parametrize(
    ("preparer", "runner", "is_changed_since"),
    [
        (CRLF, [], False),
        *(
            pytest.param(*each, marks=pytest.mark.sweep)
            for each in [([], CRLF, False), (CRLF, [], True), (CRLF, CRLF, False), (FILTER, FILTER, False)]
        ),
    ],
)
def test_run_prepared_in_one_clone_goes_back_in_one_that_converts_otherwise(
    infra, upstream, tmp_path_factory, monkeypatch, preparer, runner, is_changed_since
):
    infra.main.write_text(f"# STORED\n{infra.main.read_text()}")
    write(".gitattributes", "*.tf filter=f\n")
    path, state = playbook(tf("ignore_changes", resources={"terraform_data.b": "input"})), Path("infra").absolute()
    commit_and_push()
    original = git("show", "trunk:infra/main.tf")

    def clone(settings):
        monkeypatch.chdir(tmp_path_factory.mktemp("clone"))
        git("clone", "-q", *(f"--config={each}" for each in settings), str(upstream), ".")
        shutil.copy(state / "terraform.tfstate", "infra")

    clone(preparer)
    assert_ok(migrator.prepare(path))
    commit_and_push()
    clone(runner)
    assert_ok(migrator.run(path))
    later = "# Later\n" * is_changed_since
    infra.main.write_bytes(later.encode() + infra.main.read_bytes())

    for _ in range(2):
        report = migrator.rollback(path)
        commit_and_push()

    assert_ok(report)
    assert git("rev-parse", "HEAD:infra/main.tf").strip() == blob_id((later + original).encode())
    assert infra.main.read_bytes().count(b"\r\n") == original.count("\n") * (runner == CRLF)


def test_variables_that_only_a_feature_branch_has_wait(infra, tmp_path_factory):
    infra.create('variable "n" {\n  default = 0\n}\n\nresource "terraform_data" "r" {\n  count = var.n\n}\n')
    path = playbook(tf("apply", expect=[{"address": "terraform_data.r", "action": "create"}]))
    with_upstream(tmp_path_factory.mktemp("upstream"), ignored=["*.tfstate*"])
    write("infra/n.auto.tfvars", "n = 1\n")
    commit_and_push("feature")
    assert (migrator.run(path).blockers[0].details, infra.ids()) == (["infra/n.auto.tfvars"], {})
