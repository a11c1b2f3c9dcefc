import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

MIGRATE = [sys.executable, "-m", "migrator"]
needs_ecspresso = pytest.mark.skipif(not shutil.which("ecspresso"), reason="ecspresso is not on PATH")


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


def playbook(*steps, path="playbook.yaml", **keys):
    """JSON is YAML, so plain data will do wherever the text is not the point."""
    return write(path, json.dumps({"name": "test", **keys, "steps": steps}, indent=1))


def step(uses, inputs=None, **keys):
    return {"uses": uses, "with": inputs or {}, **{key.rstrip("_"): value for key, value in keys.items()}}


def tf(verb, root="infra", **inputs):
    return step(f"terraform.{verb}", {"terraform": root, **inputs})


def shell(script, inputs=None, **keys):
    return step("run", {"command": ["sh", "-c", script], **(inputs or {})}, **keys)


def migrate(*arguments, **options):
    result = subprocess.run([*MIGRATE, *arguments], capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    assert "Traceback" not in result.stderr
    return result


def tree(folder="."):
    """Every file's bytes, and every folder and link."""
    return {
        str(path): path.readlink() if path.is_symlink() else path.read_bytes() if path.is_file() else None
        for path in Path(folder).rglob("*")
    }


def statuses(report):
    return {entry.id: entry.status for entry in report.steps}


def blocker(report):
    (only,) = report.blockers
    return "\n".join([only.where, only.message, *only.details, only.remedy])


def assert_ok(report):
    assert report.ok, report.blockers
    return report


def git(*arguments, cwd="."):
    return subprocess.run(["git", *arguments], cwd=cwd, check=True, capture_output=True, text=True).stdout


def with_upstream(remote, ignored):
    git("init", "-q", "--bare", "-b", "trunk", cwd=remote)
    git("init", "-q", "-b", "trunk")
    git("remote", "add", "origin", str(remote))
    write(".gitignore", "\n".join(ignored) + "\n")
    commit_and_push()
    git("remote", "set-head", "origin", "trunk")
    return remote


def commit_and_push(branch="trunk"):
    git("add", "-A")
    git("commit", "-qm", "Change", "--allow-empty")
    git("push", "-q", "origin", f"HEAD:refs/heads/{branch}")


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    raise AssertionError("it never happened")


def hide_program(monkeypatch, name):
    folders = [folder for folder in os.environ["PATH"].split(os.pathsep) if not (Path(folder) / name).exists()]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))


def spy_on_terraform(monkeypatch, folder):
    """Returns a function that lists the commands so far that start a provider."""
    log = Path(folder) / "commands"
    spy = write(Path(folder) / "terraform", f'#!/bin/sh\necho "$1" >> {log}\nexec {shutil.which("terraform")} "$@"\n')
    spy.chmod(0o755)
    log.touch()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return lambda: [word for word in log.read_text().split() if word not in ("version", "state", "workspace", "init")]


def create_services(sandbox, count):
    """Have Terraform create that many services in `infra`, and return their names."""
    sandbox.client("ecs").create_cluster(clusterName="shop")
    names = [f"app{number}" for number in range(count)]
    for name in names:
        write(
            f"infra/{name}.tf",
            f"""
            resource "aws_ecs_task_definition" "{name}" {{
              family                = "{name}"
              container_definitions = jsonencode([{{ name = "app", image = "shop/{name}:1", memory = 128 }}])
            }}

            resource "aws_ecs_service" "{name}" {{
              name            = "{name}"
              cluster         = "shop"
              task_definition = aws_ecs_task_definition.{name}.arn
              desired_count   = 1
            }}

            output "{name}" {{
              value = aws_ecs_service.{name}.id
            }}
            """,
        )
    sandbox.terraform(Path("infra"), "init")
    sandbox.terraform(Path("infra"), "apply", "-auto-approve", "-parallelism=20")
    return names
