import importlib.metadata
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest
from support import MIGRATE, migrate, playbook, shell, step, tree, write


def test_without_a_terminal_and_without_yes_it_refuses():
    result = migrate("run", playbook(shell("touch ran")))
    assert (result.returncode, "--yes" in result.stderr, Path("ran").exists()) == (2, True, False)


@pytest.mark.parametrize(("answer", "code"), [(b"yes\n", 0), (b"y\n", 4)])
def test_on_a_terminal_it_makes_a_dry_run_and_asks(answer, code):
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    result = subprocess.run(
        [*MIGRATE, "run", playbook(shell("touch ran"))], stdin=theirs, capture_output=True, text=True
    )
    os.close(ours)
    os.close(theirs)
    assert "The run would change live infrastructure" in result.stderr
    assert (result.returncode, Path("ran").exists()) == (code, code == 0)
    assert result.stdout.startswith("test: Paused. This run changed nothing." if code else "test: Done.")


def test_version_and_an_empty_review():
    assert migrate("--version").stdout == f"migrator {importlib.metadata.version('migrator')}\n"
    refused = migrate("run", playbook(shell("touch ran")), "--yes", "--reviewed", "")
    assert (refused.returncode, refused.stderr.splitlines()[0]) == (2, "--reviewed names no file")


def test_refused_rollback_is_not_headed_as_a_dry_run():
    path = playbook(shell("true"))
    assert migrate("run", path, "--yes").returncode == 0
    assert migrate("rollback", path, "--yes").stdout.startswith("test: Blocked. This rollback changed nothing.")
    assert migrate("rollback", path, "--dry-run").stdout.startswith("test: Dry run, blocked.")


@pytest.mark.parametrize(
    ("steps", "code", "status"),
    [
        ([shell("true")], 0, "done"),
        ([shell("false")], 1, "failed"),
        ([step("assert.equal", {"actual": 1, "expected": 2})], 3, "blocked"),
        ([step("run", {"command": ["no-such-program"]})], 3, "blocked"),
        ([step("pause", {"message": "Wait."})], 4, "paused"),
    ],
)
def test_exit_code_and_reports(steps, code, status):
    result = migrate("run", playbook(*steps), "--yes", "--report", "out/r.json", "--report", "r.md")
    report = json.loads(Path("out/r.json").read_text())
    assert (result.returncode, report["status"], report["format_version"]) == (code, status, 1)
    assert {"playbook", "verdict", "blockers", "warnings", "steps"} <= set(report)
    assert result.stdout.startswith(f"test: {status.capitalize()}.")
    assert Path("r.md").read_text().startswith(f"## test\n\n**{status.capitalize()}.")
    assert "\x1b" not in result.stdout + result.stderr
    assert json.loads(migrate("status", "playbook.yaml", "--json").stdout)["status"] == status


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["plan", "gone.yaml"], "cannot read the playbook gone.yaml"),
        (["plan", "playbook.yaml", "--set", "x"], "KEY=VALUE"),
        (["plan", "playbook.yaml", "--set", "x=1"], "has no input x"),
        (["run", "playbook.yaml", "--yes", "--report", "r.txt"], ".md or .json"),
        (["run", "playbook.yaml", "--yes", "--store", "ftp://x"], "is not a folder"),
        (["skip", "playbook.yaml", "rum", "--reason", "x"], "Did you mean run?"),
        (["steps", "terraform.aply"], "Did you mean terraform.apply?"),
    ],
)
def test_bad_usage_exits_2(arguments, words):
    playbook(shell("touch ran"))
    result = migrate(*arguments)
    assert (result.returncode, words in result.stderr, list(tree())) == (2, True, ["playbook.yaml"])


def test_list_of_steps_keeps_each_name_apart_from_its_kind():
    kinds = {line.split()[1] for line in migrate("steps").stdout.splitlines()}
    assert kinds == {"step", "check", "playbook"}


def test_dry_run_flag_is_plan():
    path = playbook(shell("touch ran"))
    assert migrate("run", path, "--dry-run").stdout == migrate("plan", path).stdout != ""
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        (["--help"], ["rich", "ruamel", "migrator._engine"]),
        (["validate", "playbook.yaml"], ["rich", "boto3", "tree_sitter", "tenacity"]),
    ],
)
def test_quick_commands_import_nothing_slow(arguments, absent):
    write(
        "playbook.yaml",
        "name: a\nsteps:\n- uses: ecs-to-ecspresso\n  with: {terraform: a, service: a.b, ecspresso: c}\n",
    )
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "migrator", *arguments], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert (result.returncode, "typer" in imported, imported & set(absent)) == (0, True, set())
