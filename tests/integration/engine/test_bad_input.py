"""Damaged checkpoints, a full disk, limits, signals, and what a crash leaves."""

import json
import resource
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import MIGRATE, assert_ok, blocker, migrate, playbook, shell, step, wait_until, write

import migrator

CHECKPOINT = Path(".migrator/test/default/checkpoint.json")


def test_hand_edited_checkpoint_is_refused_and_a_resaved_one_is_not():
    path = playbook(shell("echo a >> log"), shell("test -f ready"))
    assert migrator.run(path).exit_code == 1
    saved = CHECKPOINT.read_bytes()
    CHECKPOINT.write_bytes(edited := saved.replace(b'"done"', b'"pending"'))
    assert ("edited by hand" in blocker(migrator.run(path)), CHECKPOINT.read_bytes()) == (True, edited)
    for cut in range(0, len(saved), 97):
        CHECKPOINT.write_bytes(saved[:cut])
        assert "is damaged" in blocker(migrator.run(path))
    CHECKPOINT.write_bytes(b"\xef\xbb\xbf" + saved.replace(b"\n ", b"\r\n\t"))
    Path("ready").touch()
    assert_ok(migrator.run(path))
    assert Path("log").read_text() == "a\n"


@pytest.mark.parametrize("room", [0, 700, 1100])
def test_full_disk_gives_a_clear_message_and_loses_nothing(room):
    steps = [shell(f"touch {name}; echo {name} >> log", {"done_if": ["test", "-f", name]}) for name in "abcd"]
    path = playbook(*steps)
    result = migrate("run", path, "--yes", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert (result.returncode, "cannot write to the store" in result.stdout) == (3, True), result
    assert_ok(migrator.run(path))
    assert Path("log").read_text().split() == list("abcd")


def test_used_playbook_that_changes_after_the_rehearsal_is_run_as_rehearsed():
    playbook(shell("touch rehearsed"), path="inner.yaml")
    path = playbook(step("inner.yaml"))
    assert_ok(migrator.run(path, confirm=lambda _: playbook(shell("touch other"), path="inner.yaml")))
    assert (Path("rehearsed").exists(), Path("other").exists()) == (True, False)


def chain(depth, given):
    for level in range(depth):
        playbook(*given(f"{level + 1}.yaml"), path=f"{level}.yaml", inputs={"x": {"default": "x"}})
    playbook(shell("true"), path=f"{depth}.yaml", inputs={"x": {}})
    return "0.yaml"


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: write("p.yaml", "#" * 2_000_001), "over 2 MB"),
        (lambda: write("p.yaml", "a: " + "[" * 60 + "]" * 60), "50 levels"),
        (
            lambda: write(
                "p.yaml", "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))
            ),
            "200000 values",
        ),
        (lambda: write("p.yaml", "name: a\nsteps: [&s {uses: run}" + ", *s" * 5000 + "]"), "5000 steps"),
        (lambda: chain(25, lambda inner: [step(inner, {"x": 1})]), "20 levels"),
        (lambda: chain(10, lambda inner: [step(inner, {"x": 1})] * 10), "5000 steps"),
        (lambda: chain(10, lambda inner: [step(inner, {"x": "${{ inputs.x }}" * 50})]), "200000 values"),
    ],
)
def test_playbook_beyond_a_limit_is_refused(make, words):
    with pytest.raises(migrator.PlaybookError, match=words):
        migrator.validate(make())


@pytest.fixture
def stubborn():
    """A run whose command notes a request to stop, and goes on until the file `go` exists."""
    script = "trap 'touch asked' TERM; touch started; while [ ! -f go ]; do sleep 0.05; done; touch finished"
    check = step("assert.command", {"command": ["sh", "-c", script], "read_only": True})

    def start(*arguments):
        playbook(
            shell("true"), check if "plan" in arguments else shell(script, {"done_if": ["test", "-f", "finished"]})
        )
        started.append(subprocess.Popen([*MIGRATE, *arguments, "playbook.yaml"], stdout=subprocess.DEVNULL))
        wait_until(Path("started").exists)
        return started[-1]

    started = []
    yield start
    Path("go").touch()
    started[0].wait()


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM])
def test_first_signal_saves_the_checkpoint_and_a_second_stops_at_once(stubborn, sign):
    running = stubborn("run", "--yes")
    running.send_signal(sign)
    wait_until(Path("asked").exists)
    assert (json.loads(CHECKPOINT.read_text())["status"], running.poll()) == ("interrupted", None)
    running.send_signal(sign)
    assert (running.wait(), Path("finished").exists()) == (130, False)
    assert_ok(
        migrator.run("playbook.yaml", on_event=lambda event: "waiting for" in event.message and Path("go").touch())
    )


@pytest.mark.parametrize("arguments", [("run", "--yes"), ("plan",)])
def test_scratch_folder_goes_after_a_kill_but_not_before_the_child_has_ended(stubborn, arguments, monkeypatch):
    Path("tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("tmp").absolute()))
    running = stubborn(*arguments)
    running.kill()
    running.wait()
    (scratch,) = Path().rglob("migrator-scratch-*")
    assert scratch.stat().st_mode & 0o077 == 0
    Path("go").touch()
    wait_until(lambda: not scratch.exists())


def test_scratch_folder_that_a_power_cut_left_goes_with_the_next_command(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(Path.cwd()))
    left = [write(f"{place}migrator-scratch-x/held", "") for place in ("", ".migrator/test/default/")]
    assert_ok(migrator.run(playbook(shell("true"))))
    assert [each.parent.exists() for each in left] == [False, False]
