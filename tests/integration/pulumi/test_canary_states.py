"""A canary ends running, or not, as it was. The provider stops it for an update, and starts it as the program says."""

from pathlib import Path

import pytest
from support import assert_ok, blocker, playbook, step, wait_until, write
from witnesses import canaries

import migrator
from migrator._owners.pulumi.cli import Pulumi

APP, STACK = Path("app"), {"pulumi": {"dir": "app", "stack": "dev"}}
PROGRAM = """
    import json
    import pulumi
    import pulumi_aws as aws

    statement = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "lambda.amazonaws.com"}}
    role = aws.iam.Role("canary", assume_role_policy=json.dumps({"Version": "2012-10-17", "Statement": [statement]}))
    for name in ("plain", "started-by-hand", "stopped-by-hand"):
        aws.synthetics.Canary(
            name,
            name=name,
            runtime_version="syn-nodejs-puppeteer-9.1",
            handler="a.handler",
            s3_bucket="b",
            s3_key="k",
            artifact_s3_location="s3://b/a",
            execution_role_arn=role.arn,
            schedule={"expression": pulumi.Config().get("rate", "rate(5 minutes)")},
            start_canary=name != "started-by-hand",
        )
"""
AT_FIRST = {"plain": "RUNNING", "started-by-hand": "RUNNING", "stopped-by-hand": "STOPPED"}


def states(sandbox):
    return {name: each["Status"]["State"] for name, each in canaries(sandbox).items()}


def rates(sandbox):
    return {each["Schedule"]["Expression"] for each in canaries(sandbox).values()}


def stop(sandbox, name):
    sandbox.client("synthetics").stop_canary(Name=name)
    wait_until(lambda: states(sandbox)[name] == "STOPPED")


@pytest.fixture
def update(sandbox):
    write(APP / "Pulumi.yaml", "name: app\nruntime: python\n")
    write(APP / "__main__.py", PROGRAM)
    sandbox.pulumi(APP, "stack", "init", "dev")
    sandbox.pulumi(APP, "up", "--yes", "--skip-preview")
    sandbox.client("synthetics").start_canary(Name="started-by-hand")
    stop(sandbox, "stopped-by-hand")
    wait_until(lambda: states(sandbox) == AT_FIRST)
    return lambda *between: playbook(
        step("pulumi.config", STACK | {"values": {"rate": "rate(1 minute)"}}, id="config"),
        step("pulumi.up", STACK | {"expect": [{"resource": "*", "action": "update"}]}, id="up"),
        *between,
        step("canary.healthy", STACK, id="healthy"),
    )


def interrupted_after_the_update(path, sandbox, monkeypatch):
    """With `plain` as a provider leaves it that is killed before it has started the canary again."""
    up = Pulumi.up

    def cut_off(*arguments):
        up(*arguments)
        stop(sandbox, "plain")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Pulumi, "up", cut_off)
        migrator.run(path)
    assert states(sandbox) == {"plain": "STOPPED", "started-by-hand": "STOPPED", "stopped-by-hand": "RUNNING"}


def test_update_leaves_each_canary_as_it_was(update, sandbox):
    report = assert_ok(migrator.run(update()))
    assert (states(sandbox), rates(sandbox)) == (AT_FIRST, {"rate(1 minute)"})
    assert report.steps[-1].summary.endswith("Not running: stopped-by-hand")


@pytest.mark.sweep
def test_resumed_run_restores_them_once_and_the_check_sees_a_later_stop(update, sandbox, monkeypatch):
    path = update(step("pause", {"message": "Wait"}, id="pause"))
    interrupted_after_the_update(path, sandbox, monkeypatch)

    assert migrator.run(path).exit_code == 4
    assert states(sandbox) == AT_FIRST

    stop(sandbox, "started-by-hand")
    migrator.skip(path, "pause", reason="done")
    assert "started-by-hand was running, and is STOPPED" in blocker(migrator.run(path))
    assert states(sandbox)["started-by-hand"] == "STOPPED"


@pytest.mark.sweep
def test_rollback_of_an_interrupted_update_restores_them(update, sandbox, monkeypatch):
    interrupted_after_the_update(path := update(), sandbox, monkeypatch)
    assert_ok(migrator.rollback(path))
    assert (states(sandbox), rates(sandbox)) == (AT_FIRST, {"rate(5 minutes)"})
