"""A store that is deleted during a run is named as that."""

import shutil
from pathlib import Path

import pytest
from support import assert_ok, blocker, blockers, playbook, shell, step

import migrator

DELETE_ONCE = "test -f deleted || { touch deleted; rm -rf %s; }"


@pytest.mark.parametrize("lost", [".migrator", ".migrator/test/default/checkpoint.json"])
def test_folder_that_vanishes_is_named_with_the_steps_that_would_be_repeated(lost):
    steps = [
        shell("echo a >> log", id="a"),
        shell("touch b", {"done_if": ["test", "-f", "b"]}, id="b"),
        step("pause", {"message": "Go on?"}),
        shell(DELETE_ONCE % lost, id="c"),
        shell("echo d >> log", id="d"),
    ]
    path = playbook(*steps)
    assert migrator.run(path).exit_code == 4
    migrator.skip(path, reason="yes")

    report = migrator.run(path)

    assert (report.exit_code, "is gone" in blocker(report), "taken over" in blocker(report)) == (3, True, False)
    assert report.blockers[0].details == [
        '"a" has finished, and a new run would repeat it',
        '"b" has finished, and a new run would look before it acts again',
        '"pause" was skipped, and a new run would take it',
        '"c" has finished, and a new run would repeat it',
    ]
    assert report.next_command == "migrate plan playbook.yaml"
    for name in ("a", "pause", "c"):
        migrator.skip(path, name, reason="it ran before the store was lost")
    assert_ok(migrator.run(path))
    assert Path("log").read_text().split() == ["a", "d"]


@pytest.mark.parametrize("last", [shell("rm -rf .migrator; false"), shell("rm -rf .migrator", {"capture": "text"})])
def test_it_is_named_first_where_the_step_fails_too(last):
    first = blockers(migrator.run(playbook(shell("true", id="a"), last)))[0]
    assert "the store" in first and '"a" has finished, and a new run would repeat it' in first


def test_rollback_says_what_it_has_undone():
    path = playbook(shell("true", {"undo": ["rm", "-rf", ".migrator"]}), shell("true", {"undo": ["true"]}, id="b"))
    assert_ok(migrator.run(path))
    said = blocker(migrator.rollback(path))
    assert "is gone" in said and '"undo/b" has finished' in said


def test_shared_store_that_is_emptied_is_named_and_its_local_folder_is_told_apart(sandbox):
    s3 = sandbox.client("s3")
    s3.create_bucket(Bucket="runs")
    path = playbook(shell("true", id="a"), shell("true", {"repeatable": True}, id="b"), store="s3://runs/team")

    def empty():
        for each in s3.list_objects_v2(Bucket="runs")["Contents"]:
            s3.delete_object(Bucket="runs", Key=each["Key"])

    def run_and_after_a(action):
        return migrator.run(path, on_event=lambda event: (event.step, event.status) == ("a", "done") and action())

    said = blocker(run_and_after_a(empty))
    assert "s3://runs/team/test/default is gone" in said and '"a" has finished, and a new run would repeat it' in said
    assert "logs and working files" in blocker(run_and_after_a(lambda: shutil.rmtree(".migrator")))
    assert assert_ok(migrator.run(path)).steps[0].summary == "done in an earlier run"
