"""Measures start-up time, and each method's Terraform commands, time and memory. Linux only."""

import contextlib
import statistics
import sys
import tempfile
from pathlib import Path

import pytest
from measuring import RUN_WITH_PEAK, peak_megabytes, seconds
from support import create_services, playbook, spy_on_terraform, step

from migrator._shipping import shipped_playbooks
from migrator.sandbox import Sandbox
from migrator.sandbox._examples import deploy


def start_up():
    migrate = Path(sys.executable).with_name("migrate")
    example = shipped_playbooks()["ecs-to-ecspresso"] / "example/playbook.yaml"
    print("| Command | Median of 15 |\n| --- | --- |")
    for arguments in (["--help"], ["validate", example]):
        median = statistics.median(seconds([migrate, *arguments]) for _ in range(15))
        print(f"| `migrate {arguments[0]}` | {median:.2f} s |")


def handover(sandbox, method, count):
    sandbox.reset()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        names = create_services(sandbox, count)
        for name in names:
            deploy(sandbox, "shop/new:2", name)
        one_plan = seconds(["terraform", "plan"], cwd="infra", env=sandbox.env)
        services = [f"aws_ecs_service.{name}" for name in names]
        playbook(
            step("ecs-to-ecspresso", {"terraform": "infra", "service": services, "ecspresso": "d", "method": method})
        )
        patch.setenv("PATH", sandbox.env["PATH"])
        commands = spy_on_terraform(patch, Path("spy").absolute())
        environment = sandbox.env | {"PATH": f"{Path('spy').absolute()}:{sandbox.env['PATH']}"}
        took = seconds(RUN_WITH_PEAK, env=environment)
        peak = peak_megabytes()
        print(f"| `{method}` | {count} | {', '.join(commands())} | {took:.0f} s | {one_plan:.1f} s | {peak:.0f} MB |")


if __name__ == "__main__":
    start_up()
    print("\n| Method | Services | Commands that start the provider | Whole run | One plain plan | Our peak memory |")
    print("| --- " * 6 + "|")
    with Sandbox() as cloud:
        for chosen in ("ignore-changes", "track-latest", "whole-service"):
            for number in (1, 20):
                handover(cloud, chosen, number)
