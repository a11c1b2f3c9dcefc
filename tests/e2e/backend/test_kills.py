"""A move and its rollback, killed at every point between two writes."""

import subprocess
import sys
from pathlib import Path

import pytest
from crashing import MODES, STATE_MOVE, Telling
from support import assert_ok

import migrator
from migrator import _fault_points

LARGE = """
resource "terraform_data" "large" {
  count = terraform.workspace == "prod" ? 20 : 1
  input = [for line in range(1000) : base64sha512("${count.index} ${line}")]
}
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("kubernetes", "DynamoDB"),
        *(pytest.param(*each, marks=pytest.mark.sweep) for each in [("local", "kubernetes"), ("lock file", "local")]),
    ],
)
def test_killed_move_and_killed_rollback_end_like_unbroken_ones(estate, sandbox, tmp_path_factory, old, new):
    estate.on(old, code=LARGE)
    before, code = estate.states(), estate.main.read_text()
    estate.move(new)
    for command in ("run", "rollback"):
        told = Telling(sandbox, STATE_MOVE, MODES[0], tmp_path_factory.mktemp("deaths") / command)
        told.tell(command)
        print(f"{old} to {new}, {command}: {len(told.killed_at())} kills")
        assert len(told.killed_at()) > 8
        assert (estate.states(), estate.main.read_text() == code) == (before, command == "rollback")
    assert not list(Path().glob("*.manifest.json"))


@pytest.mark.parametrize(
    "point",
    [
        "chunk written",
        *(pytest.param(each, marks=pytest.mark.sweep) for each in ("source locked", "copied", "before the fence")),
    ],
)
def test_move_that_was_cut_off_goes_back_and_keeps_what_was_applied_since(estate, monkeypatch, point):
    estate.on(
        "lock file", code=LARGE + 'variable "release" {\n default = 1\n}\noutput "o" {\n value = var.release\n}\n'
    )
    path, met = estate.move("kubernetes"), []

    def cut_off(name):
        met.append(name)
        if met.count(point) == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(migrator.Interrupted):
        patch.setattr(_fault_points, "listeners", [cut_off])
        migrator.run(path)
    assert estate.from_the_old_branch().returncode == 0

    assert_ok(migrator.rollback(path))

    assert "No changes" in estate("plan", "-var=release=2").stdout
    estate("workspace", "select", "default")
    assert estate.is_clean()
    assert_ok(migrator.run(path))


def test_rollback_frees_the_locks_of_a_move_that_was_killed_before_its_copies(estate):
    estate.on("kubernetes")
    before, path = estate.states(), estate.move("lock file")
    dying = "lambda point: point == 'source locked' and os.kill(os.getpid(), 9)"
    script = f"import os, migrator._fault_points as f, migrator; f.listeners.append({dying}); migrator.run('{path}')"
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert_ok(migrator.rollback(path))
    assert estate.states() == before
