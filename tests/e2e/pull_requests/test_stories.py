"""The shipped playbooks from pull request to pull request, with the real Terraform, Pulumi and git."""

import json
import re
from pathlib import Path

import pytest
from support import assert_ok, blocker, create_rule_estate, edited, git, group_handover, playbook, step, write
from team import Team
from witnesses import Reachability, assert_both_tools_are_content, canaries, canary_groups, rules

import migrator
from migrator.sandbox import _examples

STORE = "s3://runs/shop"
NAMES = ("dev", "prod")
BACKEND = """
    terraform {
      backend "s3" {
        bucket       = "states"
        key          = "shop"
        use_lockfile = true
      }
    }
"""
WORKSPACE = {"dir": "infra", "workspace": "${{ inputs.name }}"}
ENVIRONMENTS = {
    "inputs": {"name": {}, "group": {"default": ""}},
    "environments": {"dev": {"name": "dev"}, "prod": {"name": "prod", "requires": "dev"}},
}


@pytest.fixture(autouse=True)
def _buckets(sandbox):
    for name in ("runs", "states"):
        sandbox.client("s3").create_bucket(Bucket=name)
    write("infra/backend.tf", BACKEND)


@pytest.fixture
def plain(sandbox):
    def terraform(workspace, *command):
        sandbox.terraform(Path("infra"), "workspace", "select", "-or-create", workspace)
        return sandbox.terraform(Path("infra"), *command).stdout

    return terraform


def ends(report, status, step_id=None):
    assert (report["status"], [each["step"] for each in report["blockers"]]) == (status, [step_id] * bool(step_id)), (
        report["blockers"]
    )
    return report


@pytest.mark.sweep
@pytest.mark.parametrize("strategy", ["replace", "adopt"])
def test_security_group_goes_over_pull_request_by_pull_request(sandbox, github, tmp_path_factory, strategy):
    _examples.copy_example("security-group-to-terraform", Path())
    _examples.build_group_conflict(sandbox, Path())
    path, (old,), watch = group_handover(strategy=strategy), canary_groups(sandbox), Reachability(sandbox)
    team = Team(github, tmp_path_factory.mktemp("team"))

    def review_merge_and_run():
        team.open_pull()
        calls = len(sandbox.requests())
        ends(team.job("plan", store=STORE), "planned")
        assert ("Dry run, no blockers" in team.comment(), [c for c in sandbox.requests()[calls:] if c.writes]) == (
            True,
            [],
        )
        team.merge()
        report = team.job("run", store=STORE)
        assert (watch.look(), len(github.bodies(team.pull))) == ([], 1)
        return report

    assert "retain_on_delete=True" in "".join(assert_ok(migrator.prepare(path, store=STORE)).warnings)
    _examples.retain_in_program(Path())
    ends(review_merge_and_run(), "paused", "sg/await-dropped")
    (new,) = canary_groups(sandbox) - {old} if strategy == "replace" else {old}
    assert (f"which is {new}" in team.comment(), "edits.patch" in team.comment()) == (True, True)

    team.take_patch()
    _examples.drop_from_program(Path())
    if strategy == "replace":
        ends(review_merge_and_run(), "paused", "sg/apply-close")
        team.take_patch()
    ends(review_merge_and_run(), "done")

    assert_both_tools_are_content(sandbox)
    assert {each["VpcConfig"]["SecurityGroupIds"][0] for each in canaries(sandbox).values()} == {new}
    assert (canary_groups(sandbox), old in str(rules(sandbox)), git("status", "--porcelain")) == ({new}, old == new, "")


SERVICE = """
    resource "aws_ecs_task_definition" "orders" {
      family                = "orders-${terraform.workspace}"
      container_definitions = jsonencode([{ name = "app", image = "shop/orders:1", memory = 128 }])
    }

    resource "aws_ecs_service" "orders" {
      name            = "orders-${terraform.workspace}"
      cluster         = "shop"
      task_definition = aws_ecs_task_definition.orders.arn
      desired_count   = 1
    }

    output "service" {
      value = aws_ecs_service.orders.id
    }
"""


def test_ecs_handover_goes_through_dev_and_production(sandbox, github, plain, tmp_path_factory):
    ecs = sandbox.client("ecs")
    ecs.create_cluster(clusterName="shop")
    write("infra/main.tf", SERVICE)
    sandbox.terraform(Path("infra"), "init")
    for name in NAMES:
        plain(name, "apply", "-auto-approve")
        _examples.deploy(sandbox, "shop/orders:2", f"orders-{name}")
        _examples.scale(sandbox, 10, f"orders-{name}")
    inputs = {"terraform": WORKSPACE, "service": "aws_ecs_service.orders", "ecspresso": "deploy/${{ inputs.name }}"}
    path = playbook(step("ecs-to-ecspresso", inputs | {"method": "whole-service"}), store=STORE, **ENVIRONMENTS)
    team = Team(github, tmp_path_factory.mktemp("team"))

    def ready():
        team.job("status", playbook="*.yaml")
        return [each["environment"] for each in json.loads(team.outputs["ready"])["include"]]

    assert_ok(migrator.prepare(path))
    assert all(f"service: orders-{name}" in Path(f"deploy/{name}/ecspresso.yml").read_text() for name in NAMES)
    team.open_pull()
    for name in NAMES:
        assert ends(team.job("plan", environment=name), "planned")["files"] == []
    team.merge()

    assert ready() == ["dev"]
    assert "requires dev" in team.job("run", environment="prod")["blockers"][0]["message"]
    _examples.scale(sandbox, 12, "orders-dev")
    _examples.deploy(sandbox, "shop/orders:2", "orders-dev")
    assert ends(team.job("run", environment="dev"), "done")["verdict"] == "state"
    assert "0 added, 0 changed, 0 destroyed" in plain("prod", "apply", "-auto-approve")
    assert ready() == ["prod"]
    assert ends(team.job("run", environment="prod"), "done")["verdict"] == "nothing"
    # Without ecspresso, its checks cannot be made.
    bodies = [re.sub(r", but \d+ checks? could not be made", "", body) for body in github.bodies(team.pull)]
    assert [body.splitlines()[1:4:2] for body in bodies] == [
        ["## test (dev)", "**Done. This run changed state, but nothing live.**"],
        ["## test (prod)", "**Done. This run changed nothing.**"],
    ]

    assert_ok(migrator.tidy(path))
    assert "removed" not in Path("infra/main.tf").read_text()
    assert ["No changes." in plain(name, "plan") for name in NAMES] == [True, True]
    live = ecs.describe_services(cluster="shop", services=[f"orders-{name}" for name in NAMES])["services"]
    assert [(each["taskDefinition"][-2:], each["desiredCount"]) for each in live] == [(":3", 12), (":2", 10)]


def test_adopted_group_has_its_own_name_and_id_in_each_environment(sandbox, plain):
    ec2 = sandbox.client("ec2")
    write("infra/main.tf", 'data "aws_vpc" "main" {\n  default = true\n}\n')
    sandbox.terraform(Path("infra"), "init")
    plain("dev", "apply", "-auto-approve")
    plain("prod", "apply", "-auto-approve")
    ids = {
        name: ec2.create_security_group(GroupName=f"probes-{name}", Description="Probes")["GroupId"] for name in NAMES
    }
    inputs = {"terraform": WORKSPACE, "group": "${{ inputs.group }}", "address": "aws_security_group.probes"}
    environments = {name: {"name": name, "group": ids[name]} for name in NAMES}
    path = playbook(step("security-group-to-terraform", inputs), **ENVIRONMENTS | {"environments": environments})
    extra = {"GroupId": ids["prod"], "IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "CidrIp": "10.0.0.0/8"}

    ec2.authorize_security_group_ingress(**extra)
    assert "only here: ingress tcp 22" in blocker(migrator.prepare(path))
    ec2.revoke_security_group_ingress(**extra)
    assert_ok(migrator.prepare(path))

    before = rules(sandbox)
    for name in NAMES:
        assert "2 imported, 0 added, 0 changed, 0 destroyed" in plain(name, "apply", "-auto-approve")
        assert ids[name] in plain(name, "state", "pull")
    assert (rules(sandbox), plain("dev", "fmt", "-check")) == (before, "")


@pytest.mark.sweep
def test_shared_program_may_drop_a_group_only_once_every_stack_retains_it(sandbox):
    drop = create_rule_estate(sandbox, 1)
    program = Path("monitoring/__main__.py")

    def up_in_live():
        sandbox.pulumi(program.parent, "up", "--yes", "--skip-preview", "--stack", "live")

    sandbox.pulumi(program.parent, "stack", "init", "live")
    with edited(program, "retain_on_delete=True", ""):
        up_in_live()
    write("live/main.tf", "")
    inputs = {"pulumi": {"dir": "monitoring", "stack": "${{ inputs.stack }}"}, "terraform": "${{ inputs.root }}"}
    inputs |= {"group": "canaries", "address": "aws_security_group.canaries"}
    environments = {"first": {"stack": "prod", "root": "infra"}, "second": {"stack": "live", "root": "live"}}
    path = playbook(
        step("security-group-to-terraform", inputs), inputs={"stack": {}, "root": {}}, environments=environments
    )

    assert "also serves second" in "".join(migrator.run(path, environment="first").warnings)
    retaining = program.read_text()
    drop()
    assert "would delete it" in blocker(migrator.plan(path, environment="first"))
    program.write_text(retaining)
    up_in_live()
    drop()
    assert_ok(migrator.run(path, environment="first"))
