"""Measures the security group handover: under IAM lag beside a fixed sleep, and for few rules and many."""

import contextlib
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest
from measuring import RUN_WITH_PEAK, peak_megabytes
from support import create_rule_estate, edited, group_handover, spy_on
from witnesses import PROGRAM, canaries, groups

from migrator.sandbox import Sandbox
from migrator.sandbox._examples import build_group_conflict, copy_example, drop_from_program, retain_in_program


@contextlib.contextmanager
def afresh(sandbox):
    sandbox.reset()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield


def run(environment, expected_code):
    """The time at which each step's last line of progress came."""
    with subprocess.Popen(
        RUN_WITH_PEAK, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as child:
        times = {line.split()[1].rstrip(":"): time.perf_counter() for line in child.stderr if line.startswith("✓")}
    assert child.returncode == expected_code
    return times


def with_migrator(sandbox):
    drop_from_program(Path())
    ends = run(sandbox.env, 0)
    return ends["sg/up"] - ends["sg/release"], f"{peak_megabytes():.0f} MB"


def with_a_sleep(sandbox):
    start = time.perf_counter()
    with edited(PROGRAM / "__main__.py", ", VPC_ACTIONS)", ', [*VPC_ACTIONS, "ec2:DescribeSubnets"])'):
        sandbox.pulumi(PROGRAM, "up", "--yes", "--skip-preview")
    time.sleep(30)
    drop_from_program(Path())
    sandbox.pulumi(PROGRAM, "up", "--yes", "--skip-preview", check=False)
    return time.perf_counter() - start, ""


def under_lag(sandbox, lag, name, move):
    with afresh(sandbox):
        copy_example("security-group-to-terraform", Path())
        build_group_conflict(sandbox, Path(), broken_canary=False)
        retain_in_program(Path())
        group_handover(strategy="replace", iam_settle="10s", wait="1m")
        run(sandbox.env, 4)
        sandbox.faults(iam_lag=lag, lagging_canaries=[])
        took, peak = move(sandbox)
        moved = sum(
            each["VpcConfig"]["SecurityGroupIds"] == [groups(sandbox)["canaries"]]
            for each in canaries(sandbox).values()
        )
        failed = sum(call.operation == "UpdateCanary" for call in sandbox.requests()) - moved
        print(f"| {lag} s | {name} | {took:.0f} s | {moved} of 5 | {failed} | {peak} |", flush=True)


def with_rules(sandbox, count):
    with afresh(sandbox), pytest.MonkeyPatch.context() as patch:
        drop = create_rule_estate(sandbox, count)
        group_handover()
        patch.setenv("PATH", sandbox.env["PATH"])
        log = spy_on(patch, Path("spy").absolute(), "pulumi", "terraform")
        environment, start = (
            sandbox.env | {"PATH": f"{Path('spy').absolute()}:{sandbox.env['PATH']}"},
            time.perf_counter(),
        )
        run(environment, 4)
        peak = peak_megabytes()
        drop()
        run(environment, 0)
        took, calls = time.perf_counter() - start, Counter(each.split()[0] for each in log())
        previews, plans = log().count("pulumi preview"), log().count("terraform plan")
        counts = f"{calls['pulumi']} ({previews} previews) | {calls['terraform']} ({plans} plans)"
        print(f"| {count} | {counts} | {took:.0f} s | {max(peak, peak_megabytes()):.0f} MB |")


if __name__ == "__main__":
    with Sandbox() as cloud:
        print("| IAM lag | Method | Time | Canaries moved | Failed updates | Our peak memory |\n" + "| --- " * 6 + "|")
        for seconds in (5, 90):
            under_lag(cloud, seconds, "migrator", with_migrator)
            under_lag(cloud, seconds, "30 s sleep", with_a_sleep)
        print("\n| Rules | Pulumi calls | Terraform calls | Both runs | Our peak memory |\n" + "| --- " * 5 + "|")
        for number in (3, 50):
            with_rules(cloud, number)
