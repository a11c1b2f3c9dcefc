"""In a repository with an upstream, the state waits for the merge."""

from pathlib import Path

import pytest
from support import assert_ok, blocker, commit_and_push, git, playbook, shell, step, tree, with_upstream

import migrator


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
