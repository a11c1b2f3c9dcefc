"""Counts every Terraform command of a `--yes` handover on S3, with its preflight and without."""

import contextlib
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest
from support import assert_ok, create_services, on_s3, playbook, spy_on, step, write

import migrator
from migrator.sandbox import Sandbox
from migrator.sandbox._examples import deploy


def handover(sandbox, method, has_preflight):
    sandbox.reset()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        for name, value in sandbox.env.items():
            patch.setenv(name, value)
        write("infra/backend.tf", on_s3(sandbox))
        (name,) = create_services(sandbox, 1)
        deploy(sandbox, "shop/new:2", name)
        inputs = {"terraform": "infra", "service": f"aws_ecs_service.{name}", "ecspresso": "d", "method": method}
        if not has_preflight:
            patch.setattr("migrator._engine.blocker_search.wants_preflight", lambda _: False)
        commands, start = spy_on(patch, Path("spy").absolute(), "terraform"), time.perf_counter()
        assert_ok(migrator.run(playbook(step("ecs-to-ecspresso", inputs))))
        counts = Counter(each.split()[1] for each in commands())
        listed = ", ".join(f"{number} {word}" for word, number in sorted(counts.items()))
        return f"{counts.total()} ({listed}), {time.perf_counter() - start:.0f} s"


if __name__ == "__main__":
    print("| Method | With the preflight | Without |\n| --- | --- | --- |")
    with Sandbox() as cloud:
        for chosen in ("ignore-changes", "track-latest", "whole-service"):
            print(f"| `{chosen}` | {handover(cloud, chosen, True)} | {handover(cloud, chosen, False)} |", flush=True)
