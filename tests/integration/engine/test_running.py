import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from support import MIGRATE, assert_ok, blocker, migrate, playbook, shell, statuses, step, tree, wait_until, write

import migrator

CHECKPOINT = Path(".migrator/test/default/checkpoint.json")


def log(word, **keys):
    return shell(f"echo {word} >> log", id=word, **keys)


def logged():
    return Path("log").read_text().split() if Path("log").exists() else []


def test_second_run_resumes_and_a_third_does_nothing():
    path = playbook(log("a"), shell("test -f ready", id="b", on_failure={"note": "Only a is done."}), log("c"))
    failed = migrator.run(path)
    assert (failed.status, failed.exit_code, statuses(failed)) == (
        "failed",
        1,
        {"a": "done", "b": "failed", "c": "pending"},
    )
    assert (failed.blockers[0].note, migrator.status(path).status) == ("Only a is done.", "failed")
    Path("ready").touch()
    assert_ok(migrator.run(path))
    checkpoint = CHECKPOINT.read_bytes()
    assert assert_ok(migrator.run(path)).verdict == "nothing"
    assert (logged(), CHECKPOINT.read_bytes(), migrator.status(path).status) == (["a", "c"], checkpoint, "done")


def test_changed_pending_step_is_taken_and_a_changed_finished_one_refused():
    assert migrator.run(playbook(log("a"), shell("false", id="b"))).exit_code == 1
    refused = migrator.run(playbook(log("new"), shell("echo other >> log", id="a"), log("b")))
    assert (refused.exit_code, "already finished, with other inputs" in blocker(refused), logged()) == (3, True, ["a"])
    assert_ok(migrator.run(playbook(log("a"), log("b"))))
    assert_ok(migrator.run(playbook(log("a"), log("b"), log("c"))))
    assert logged() == ["a", "b", "c"]


def test_run_resumes_after_its_folder_has_moved_and_a_secret_was_rotated():
    steps = [shell("echo a >> log", {"env": {"X": "${{ inputs.key }}"}}), shell("test -f ready")]
    playbook(*steps, path="one/playbook.yaml", inputs={"key": {"secret": True}})
    assert migrator.run("one/playbook.yaml", inputs={"key": "first"}).exit_code == 1
    Path("one").rename("two")
    Path("two/ready").touch()
    assert_ok(migrator.run("two/playbook.yaml", inputs={"key": "second"}))
    assert Path("two/log").read_text() == "a\n"


def test_shipped_playbook_stays_as_first_expanded(monkeypatch):
    monkeypatch.setattr("migrator._playbook.catalog.shipped_playbooks", lambda: {"shipped": Path("release")})
    playbook(shell("test -f ready"), log("old"), path="release/playbook.yaml")
    path = playbook(step("shipped"))
    assert migrator.run(path).exit_code == 1
    playbook(log("new"), path="release/playbook.yaml")
    Path("ready").touch()
    assert_ok(migrator.run(path))
    assert logged() == ["old"]


def test_only_pending_steps_check_what_they_require():
    needs = [step("assert.file", {"path": "token"})]
    path = playbook(shell("rm token", id="a", requires=needs), log("b", requires=["env.GO == 'yes'"]))
    assert (migrator.run(path).exit_code, statuses(migrator.plan(path))["a"]) == (3, "blocked")
    Path("token").touch()
    assert "env.GO == 'yes'" in blocker(migrator.run(path))
    assert_ok(migrator.run(playbook(shell("rm token", id="a", requires=needs), log("b"))))


def test_pause_waits_for_skip_or_for_its_check():
    until = step("assert.file", {"path": "merged"})
    path = playbook(
        step("pause", {"message": "Call ops."}, id="ask"),
        step("pause", {"message": "Merge.", "until": until}),
        log("a"),
    )
    for _ in range(2):
        report = migrator.run(path)
        assert (report.exit_code, report.next_command) == (4, "migrate skip playbook.yaml ask --reason ...")
    migrator.skip(path, reason="ops agreed")
    assert "Merge." in blocker(migrator.run(path))
    Path("merged").touch()
    assert "ops agreed" in assert_ok(migrator.run(path)).warnings[0]
    assert logged() == ["a"]
    with pytest.raises(migrator.PlaybookError, match="finished already"):
        migrator.skip(path, "a", reason="again")


def test_skip_does_not_pass_to_another_step_that_takes_its_id():
    first, second = (step("pause", {"message": message}) for message in ("First.", "Second."))
    migrator.skip(playbook(second), "pause", reason="done")
    assert ("First." in blocker(migrator.run(playbook(first, log("a"), second))), logged()) == (True, [])


def test_command_that_succeeded_is_not_repeated_for_its_output():
    path = playbook(
        shell("echo a >> log; echo not json", {"capture": "json"}, id="a"), log("b", if_="steps.a.outputs.stdout")
    )
    for _ in range(2):
        assert "gave no output stdout" in blocker(migrator.run(path))
    assert logged() == ["a"]


def test_retry_only_when_the_message_matches():
    script = "echo try >> log; echo throttled >&2; false"
    migrator.run(playbook(shell(script, retry={"attempts": 3, "delay": 0, "when": "throttl"})))
    assert len(logged()) == 3
    migrator.run(playbook(shell(script, retry={"attempts": 3, "delay": 0, "when": "other"})))
    assert len(logged()) == 4


def test_timeout_stops_the_whole_process_group():
    report = migrator.run(playbook(shell("sleep 600 & echo $! > pid; wait", timeout="300ms")))
    assert (report.exit_code, "timed out" in blocker(report)) == (1, True)
    state = ["ps", "-o", "stat=", "-p", Path("pid").read_text().strip()]
    wait_until(lambda: subprocess.run(state, capture_output=True, text=True).stdout.strip()[:1] in ("", "Z"))


def test_wait_polls_and_then_pauses_or_fails():
    check = step("assert.command", {"command": ["sh", "-c", "echo x >> log; test $(wc -l < log) -ge 4"]})
    assert migrator.run(playbook(step("wait.until", {"check": check, "timeout": 0}))).exit_code == 4
    Path("log").unlink()
    assert (
        migrator.run(playbook(step("wait.until", {"check": check, "timeout": 0, "on_timeout": "fail"}))).exit_code == 1
    )
    assert_ok(
        migrator.run(
            playbook(step("wait.until", {"check": check, "interval": 0}), step("wait.for", {"duration": "1ms"}))
        )
    )
    assert len(logged()) == 4


def test_dry_run_runs_no_command_and_defers_what_depends_on_one():
    path = playbook(
        shell("touch made; echo 7", {"capture": "json", "done_if": ["sh", "-c", "touch looked; false"]}, id="a"),
        step("assert.file", {"path": "made"}, id="made"),
        step("assert.equal", {"actual": "${{ steps.a.outputs.stdout }}", "expected": 7}, id="seven"),
        log("big", if_="steps.a.outputs.stdout > 9"),
        step("pause", {"message": "Look."}),
        log("last"),
    )
    files = tree()
    report = assert_ok(migrator.plan(path))
    assert list(statuses(report).values()) == ["planned", "deferred", "deferred", "deferred", "planned", "planned"]
    assert (report.status, report.verdict, tree()) == ("planned", "infrastructure", files)
    assert list(statuses(migrator.run(path)).values()) == ["done", "done", "done", "skipped", "paused", "pending"]


def test_confirm_sees_the_rehearsal_and_can_say_no():
    path, seen = playbook(log("a")), []
    assert migrator.run(path, confirm=seen.append).exit_code == 4
    assert (seen[0].mode, logged(), Path(".migrator").exists()) == ("plan", [], False)
    assert_ok(migrator.run(path, confirm=lambda _: True))
    assert logged() == ["a"]


def test_file_step_is_observed_again_on_resume(sandbox):
    original = write("infra/main.tf", 'resource "a" "b" {}\n').read_text()
    ignore = step("terraform.ignore_changes", {"terraform": "infra", "resources": {"a.b": "c"}})
    path = playbook(ignore, shell("test -f ready"))
    assert migrator.run(path).files[0].path == "infra/main.tf"
    write("infra/main.tf", original)
    Path("ready").touch()
    assert_ok(migrator.run(path))
    assert "ignore_changes = [c]" in Path("infra/main.tf").read_text()
    (edit,) = json.loads(Path("test.manifest.json").read_text())["edits"]
    assert (CHECKPOINT.parent / "backups" / f"blob-{edit['before']}").read_text() == original
    assert edit["after"] == subprocess.check_output(["git", "hash-object", "infra/main.tf"], text=True).strip()


@pytest.fixture
def started():
    """A run in another process, whose command waits for the file `go`."""
    script = "touch started; while [ ! -f go ]; do sleep 0.05; done; echo a >> log"

    def start(**inputs):
        playbook(shell(script, inputs, id="a"), log("b"))
        processes.append(subprocess.Popen([*MIGRATE, "run", "playbook.yaml", "--yes"], stdout=subprocess.DEVNULL))
        wait_until(Path("started").exists)
        return processes[-1]

    processes = []
    yield start
    Path("go").touch()
    for process in processes:
        process.wait()


def test_second_run_is_locked_out(started):
    process = started()
    result = migrate("run", "playbook.yaml", "--yes")
    assert (result.returncode, f"process {process.pid}" in result.stdout) == (5, True)
    assert migrator.status("playbook.yaml").status == "running"


def test_next_run_waits_for_the_child_of_a_killed_one(started):
    process = started(done_if=["grep", "-q", "a", "log"])
    process.kill()
    process.wait()
    assert migrator.status("playbook.yaml").status == "interrupted"
    assert_ok(
        migrator.run("playbook.yaml", on_event=lambda event: "waiting for" in event.message and Path("go").touch())
    )
    assert logged() == ["a", "b"]


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM])
def test_command_that_was_cut_off_is_not_repeated_unasked(started, sign):
    process = started()
    os.kill(process.pid, sign)
    assert process.wait() == 130
    Path("go").touch()
    for _ in range(2):
        assert "nothing tells whether it finished" in blocker(migrator.run("playbook.yaml"))
    migrator.skip("playbook.yaml", reason="it had finished")
    assert_ok(migrator.run("playbook.yaml"))
    assert logged() == ["b"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"format_version": 1, "pl', "is damaged"),
        (b"[]", "is damaged"),
        (b'{"format_version": 99}', "newer migrator"),
    ],
)
def test_unreadable_checkpoint_blocks_and_is_kept(content, cause):
    CHECKPOINT.parent.mkdir(parents=True)
    CHECKPOINT.write_bytes(content)
    assert cause in blocker(migrator.run(playbook(log("a"))))
    assert (CHECKPOINT.read_bytes(), logged()) == (content, [])


def test_checkpoint_written_by_another_is_not_overwritten():
    report = migrator.run(playbook(shell(f"echo >> {CHECKPOINT}"), log("b")))
    assert (report.exit_code, logged(), CHECKPOINT.read_text().endswith("}\n")) == (5, [], True)


def test_secret_input_reaches_the_command_and_nothing_else():
    secret = 'pl\'anted "value"'
    path = playbook(
        shell('printf %s "$X" > got; echo "$X"', {"env": {"X": "${{ inputs.key }}"}, "capture": "text"}),
        step(
            "run",
            {"command": ["sh", "-c", 'echo "bad $0" >&2; false', "${{ inputs.key }}"]},
            name="with ${{ inputs.key }}",
        ),
        inputs={"key": {"secret": True}},
    )
    result = migrate("run", path, "--yes", "--set", f"key={secret}", "--report", "r.json", "--report", "r.md")
    assert (result.returncode, Path("got").read_text()) == (1, secret)
    texts = [result.stdout, result.stderr, *(Path(name).read_text() for name in (CHECKPOINT, "r.json", "r.md"))]
    assert [text for text in texts if "anted" in text] == []
    assert {oct(each.stat().st_mode & 0o77) for each in Path(".migrator").rglob("*")} == {"0o0"}
