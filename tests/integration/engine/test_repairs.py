"""Repairs, deadlines, rechecks and the runbook."""

import json
import os
import signal
import subprocess
from pathlib import Path

from engine_repairs_data import flaky, repairs
from support import MIGRATE, assert_ok, blocker, migrate, playbook, shell, statuses, step, wait_until

import migrator

LAG = "echo 'The role cannot be assumed by Lambda' >&2"


def logged():
    return Path("log").read_text().split()


def test_repair_is_made_after_each_matching_failure_and_reported_as_a_child():
    path = playbook(flaky(2, on_failure=repairs(when="stuck")), shell("echo end >> log", id="end"))
    report = assert_ok(migrator.run(path))
    assert logged() == ["try", "fix", "try", "fix", "try", "end"]
    assert list(statuses(report).items()) == [("work", "done"), ("work.repair/fix", "done"), ("end", "done")]


def test_other_failure_is_not_repaired():
    report = migrator.run(playbook(flaky(1, on_failure=repairs(when=["lag", "other"]))))
    assert (report.exit_code, logged(), report.blockers[0].note) == (1, ["try"], "Half done.")


def test_repairs_are_bounded_and_a_person_who_runs_again_gets_new_ones():
    path = playbook(flaky(4, on_failure=repairs(attempts=2), retry={"attempts": 50, "delay": 0}))
    assert "gave up after 2 repairs" in blocker(migrator.run(path))
    assert logged() == ["try", "fix", "try", "fix", "try"]
    assert_ok(migrator.run(path))


def test_kill_keeps_the_count_and_the_next_run_finishes_the_repair_first():
    first, second = shell("echo a >> log", id="a"), shell("echo b >> log; test -f go || sleep 1", {"repeatable": True})
    path = playbook(flaky(99, on_failure=repairs(first, second, attempts=2)))
    with subprocess.Popen([*MIGRATE, "run", path, "--yes"], stderr=subprocess.DEVNULL) as running:
        wait_until(lambda: Path("log").exists() and "b" in logged())
        os.kill(running.pid, signal.SIGKILL)
    Path("go").touch()
    assert "gave up after 2 repairs" in blocker(migrator.run(path))
    assert logged() == ["try", "a", "b", "b", "try", "a", "b", "try"]


def test_failed_repair_stops_the_run_with_both_notes_and_is_finished_on_resume():
    fix = shell("test -f ready && echo fix >> log", id="fix", on_failure={"note": "Not mended."})
    path = playbook(flaky(1, on_failure=repairs(fix)))
    report = migrator.run(path)
    assert (report.blockers[0].step, report.blockers[0].note) == ("work.repair/fix", "Not mended. Half done.")
    assert statuses(report) == {"work": "failed", "work.repair/fix": "failed"}
    Path("ready").touch()
    assert_ok(migrator.run(path))
    assert logged() == ["try", "fix", "try"]


def test_repair_sees_earlier_outputs_and_its_own_and_is_inherited_by_a_used_playbook():
    playbook(flaky(1), path="inner.yaml")
    mend = repairs(
        shell("echo ${{ steps.first.outputs.stdout }}2", {"capture": "text"}, id="read"),
        shell("echo never >> log", if_=False),
        shell("echo ${{ steps.read.outputs.stdout }} >> log"),
    )
    path = playbook(shell("echo 4", {"capture": "text"}, id="first"), step("inner.yaml", on_failure=mend))
    assert statuses(assert_ok(migrator.run(path)))["inner/work.repair/read"] == "done"
    assert logged() == ["try", "42", "try"]


def test_lag_is_retried_with_backoff_until_the_deadline_and_nothing_else_is(monkeypatch):
    clock, sleeps = [0], []

    def sleep(seconds):
        sleeps.append(seconds)
        clock[0] += seconds

    monkeypatch.setattr("migrator._engine.retry.time", type("Time", (), {"sleep": sleep}))
    monkeypatch.setattr("tenacity.time", type("Time", (), {"monotonic": lambda: clock[0]}))
    retry = {"when": "iam-lag", "delay": 5, "backoff": 2, "deadline": "1m"}
    assert "gave up after 5 attempts in 60 s" in blocker(migrator.run(playbook(flaky(99, LAG, retry=retry))))
    assert sleeps == [5, 10, 20, 25]
    Path("log").unlink()
    assert (migrator.run(playbook(flaky(99, retry=retry))).exit_code, logged()) == (1, ["try"])


def test_rechecked_step_looks_again_until_the_run_has_finished():
    keep = shell("echo made >> log; touch flag", {"done_if": ["test", "-f", "flag"]}, recheck=True)
    path = playbook(keep, step("assert.file", {"path": "ready"}))
    for _ in range(2):
        assert (migrator.run(path).exit_code, logged()) == (3, ["made"])
    Path("flag").unlink()
    Path("ready").touch()
    assert_ok(migrator.run(path))
    Path("flag").unlink()
    assert_ok(migrator.run(path))
    assert logged() == ["made", "made"]


def test_dry_run_shows_the_repairs_and_holds_the_runbook_in_every_format():
    path = playbook(flaky(1, on_failure=repairs()), shell("true", if_=False, on_failure={"note": "Never."}))
    result = migrate("plan", path, "--verbose", "--report", "plan.md", "--report", "plan.json")
    assert json.loads(Path("plan.json").read_text())["runbook"] == [
        {"step": "work", "name": "run", "note": "Half done."}
    ]
    for text in (result.stdout, Path("plan.md").read_text()):
        assert ("Runbook" in text, "Half done." in text, "up to 3 times" in text, "Never." in text) == (
            True,
            True,
            True,
            False,
        )
    assert not Path("log").exists()
