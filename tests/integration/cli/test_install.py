"""What a user gets from pip, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import PROJECT, git


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)


def must(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def source():
    """The project as it would be committed now."""
    for name in ("migrator", "playbooks"):
        shutil.copytree(PROJECT / name, Path("source", name), ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(PROJECT / name, "source")
    must(sys.executable, "-m", "venv", "env")
    return Path("source").absolute()


def test_wheel_has_the_playbooks_and_the_demo_but_no_heavy_extra(source):
    must("env/bin/pip", "wheel", "--no-deps", "--wheel-dir", "wheels", source)
    shutil.rmtree(source)
    must("env/bin/pip", "install", "--no-compile", *Path("wheels").glob("*.whl"))

    installed = {each["name"].replace("_", "-") for each in json.loads(must("env/bin/pip", "list", "--format=json"))}
    assert "migrator" in installed and not installed & {"moto", "pulumi-aws", "kubernetes"}
    (shipped,) = Path("env").glob("lib/*/site-packages/migrator/_shipped")
    for example in (PROJECT / "playbooks").glob("*/example/playbook.yaml"):
        assert "is valid" in must("env/bin/migrate", "validate", shipped / example.relative_to(PROJECT / "playbooks"))
    assert json.loads(must("env/bin/migrate", "schema"))["definitions"]
    demo = run("env/bin/migrate", "demo")
    assert (demo.returncode, "pip install '.[sandbox]'" in demo.stderr, "Traceback" in demo.stderr) == (3, True, False)


@pytest.mark.sweep
def test_demo_runs_after_an_install_from_a_git_url(source):
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "First"]):
        git(*command, cwd=source)
    must("env/bin/pip", "install", f"migrator[sandbox] @ git+file://localhost{source}")
    shutil.rmtree(source)
    plain = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    assert "No changes." in must("env/bin/migrate", "demo", "ecs-to-ecspresso", env=plain)
