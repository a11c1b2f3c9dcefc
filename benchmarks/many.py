"""Measures a report of many changes, and the status of many runs in S3."""

import contextlib
import os
import statistics
import sys
import tempfile
from pathlib import Path
from unittest import mock

from github_server import GitHub
from measuring import MIGRATE_WITH_PEAK, NOTE_PEAK, peak_megabytes, seconds
from support import assert_ok, playbook, shell

import migrator
from migrator import Change, Report, StepReport
from migrator.sandbox import Sandbox

RENDER = (
    NOTE_PEAK
    + """
import io, rich.console
from migrator._report import json, terminal
report = json.read_report(pathlib.Path("report.json"))
report.to_markdown(), report.to_json(), terminal.print_report(rich.console.Console(file=io.StringIO()), report)
"""
)


def row(name, command, **options):
    took = statistics.median(seconds(command, **options) for _ in range(5))
    print(f"| {name} | {took:.2f} s | {peak_megabytes():.0f} MB |")


def many_changes():
    changes = [
        Change("update", f'module.shop.aws_ecs_service.app["{number}"]', because="desired_count, tags", parts=("tags",))
        for number in range(5000)
    ]
    steps = [StepReport("apply", "Apply", "terraform.apply", "planned", changes=changes)]
    Path("report.json").write_text(Report("shop", None, "plan", "planned", migrator.Reach.CLOUD, steps=steps).to_json())
    row("5,000 changes, read from JSON and rendered in all three forms", [sys.executable, "-c", RENDER])
    github = GitHub()
    with github.serving() as variables:
        command = [*MIGRATE_WITH_PEAK, "comment", "report.json", "--pr", str(github.open_pull())]
        row("`migrate comment` with that report", command, env=variables)


def many_runs(sandbox):
    sandbox.client("s3").create_bucket(Bucket="runs")
    environments = {"dev": {}, "test": {}, "staging": {"requires": "dev"}, "prod": {"requires": "staging"}}
    # A real handover is expanded and kept in each checkpoint, and its condition leaves it out.
    inputs = {"terraform": "infra", "service": "aws_ecs_service.app", "ecspresso": "deploy"}
    steps = [shell("true"), {"uses": "ecs-to-ecspresso", "with": inputs, "if": "env.NEVER"}]
    paths = [
        playbook(*steps, path=f"{number}.yaml", name=f"app{number}", store="s3://runs/all", environments=environments)
        for number in range(50)
    ]
    with mock.patch.dict(os.environ, sandbox.env, clear=True):
        for path in paths:
            for name in list(environments)[:2]:
                assert_ok(migrator.run(path, environment=name))
            for name in list(environments)[2:]:
                migrator.skip(path, "run", reason="to have a checkpoint", environment=name)
    row("`migrate status` of 200 runs, half unfinished", [*MIGRATE_WITH_PEAK, "status", *paths], env=sandbox.env)


if __name__ == "__main__":
    print("| What | Whole process, median of 5 | Peak memory |\n" + "| --- " * 3 + "|")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), Sandbox() as cloud:
        many_changes()
        many_runs(cloud)
