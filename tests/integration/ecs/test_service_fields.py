"""Fields that the sandbox's ECS lacks, and that ecspresso's releases treat differently."""

import json
import os
from pathlib import Path

import pytest
from support import assert_ok, blocker, hide_program, playbook, step, write

import migrator
from migrator._system.aws import Aws

NAMESPACE = "arn:aws:servicediscovery:us-east-1:123456789012:namespace/ns-1"
REVISION = "arn:aws:ecs:us-east-1:123456789012:service-revision/shop/orders/{}".format
MONITORING = {"metricConfigurations": [{"metricNames": ["CPUUtilization"], "resolutionSeconds": 20}]}


@pytest.fixture
def answers(sandbox, monkeypatch):
    """By operation, a function that adds to the sandbox's answer or takes its place."""
    ecs, changes, make = sandbox.client("ecs"), {}, Aws._new_client
    ecs.create_cluster(clusterName="shop")
    ecs.register_task_definition(family="orders", containerDefinitions=[{"name": "app", "image": "a", "memory": 64}])
    ecs.create_service(cluster="shop", serviceName="orders", taskDefinition="orders", desiredCount=1)

    def client(*arguments):
        made = make(*arguments)
        call = made._make_api_call
        made._make_api_call = lambda name, given: changes.get(name, lambda ask, _: ask())(
            lambda: call(name, given), given
        )
        return made

    monkeypatch.setattr(Aws, "_new_client", client)
    return changes


def amended(change):
    def answer(ask, _):
        change(found := ask())
        return found

    return answer


def init():
    return migrator.run(playbook(step("ecspresso.init", {"services": [{"service": "shop/orders", "dir": "."}]})))


def written(kind):
    return json.loads(Path(f"ecs-{kind}-def.json").read_text())


def test_monitoring_is_read_from_the_revision_of_the_primary_deployment(answers):
    def with_revisions(found):
        found["services"][0]["deployments"][0]["id"] = "ecs-svc/2"
        found["services"][0]["currentServiceRevisions"] = [{"arn": REVISION(1)}, {"arn": REVISION(2)}]

    answers["DescribeServices"] = amended(with_revisions)
    answers["DescribeServiceRevisions"] = lambda *_: {"serviceRevisions": []}
    assert f"does not describe {REVISION(2)}" in blocker(init())

    answers["DescribeServiceRevisions"] = lambda _, given: {
        "serviceRevisions": [{"monitoring": MONITORING} if given["serviceRevisionArns"] == [REVISION(2)] else {}]
    }
    assert "ecspresso 2.8.5 or later" in "".join(assert_ok(init()).warnings)
    assert written("service")["monitoring"] == MONITORING


@pytest.mark.parametrize(("live", "expected"), [(False, None), (True, True)])
def test_fault_injection_is_written_only_when_it_is_on(answers, live, expected):
    answers["DescribeTaskDefinition"] = amended(lambda found: found["taskDefinition"].update(enableFaultInjection=live))
    assert_ok(init())
    assert written("task").get("enableFaultInjection") is expected


@pytest.mark.parametrize(
    ("release", "expected"), [("v2.4.0", "shop.local"), ("v2.4.1", NAMESPACE), ("current", NAMESPACE), ("", NAMESPACE)]
)
def test_namespace_is_written_as_the_installed_ecspresso_compares_it(answers, monkeypatch, release, expected):
    connect = {"serviceConnectConfiguration": {"enabled": True, "namespace": NAMESPACE}}
    answers["DescribeServices"] = amended(lambda found: found["services"][0]["deployments"][0].update(connect))
    answers["GetNamespace"] = lambda *_: {"Namespace": {"Name": "shop.local"}}
    hide_program(monkeypatch, "ecspresso")
    if release:
        write("bin/ecspresso", f"#!/bin/sh\necho ecspresso {release}\n").chmod(0o755)
        monkeypatch.setenv("PATH", f"{Path('bin').absolute()}{os.pathsep}{os.environ['PATH']}")
    assert_ok(init())
    assert written("service")["serviceConnectConfiguration"]["namespace"] == expected
