"""What stops a handover before it has written anything."""

import copy
import json
from pathlib import Path

import pytest
from support import assert_ok, blocker, playbook, step, tree, write

import migrator
from migrator.sandbox._examples import deploy, scale


def handover(**inputs):
    given = {"terraform": "infra", "service": "aws_ecs_service.orders", "ecspresso": "deploy"} | inputs
    return playbook(step("ecs-to-ecspresso", given))


def refused(sandbox, path):
    before, start = tree("infra"), len(sandbox.requests())
    report = migrator.run(path)
    assert (report.status, report.exit_code, report.files) == ("blocked", 3, [])
    assert report.blockers[0].remedy
    assert tree("infra") == before
    assert [each for each in sandbox.requests()[start:] if each.writes] == []
    return blocker(report)


def rewrite_state(state):
    write("infra/terraform.tfstate", json.dumps(state))


def test_wrong_address_is_pointed_at_with_the_nearest_right_one(sandbox, sketch):
    path = write(
        "playbook.yaml",
        """
        name: typo
        steps:
          - uses: ecs-to-ecspresso
            with:
              terraform: infra
              service: aws_ecs_service.order
              ecspresso: deploy
        """,
    )
    assert refused(sandbox, path).splitlines() == [
        "playbook.yaml:6:16",
        "no resource aws_ecs_service.order in the state of infra",
        "Did you mean aws_ecs_service.orders?",
    ]


def test_deployment_under_way_blocks_and_still_shows_the_comparison(sandbox, sketch):
    sandbox.rollouts("hang")
    deploy(sandbox, "shop/orders:2")
    text = refused(sandbox, handover())
    assert "a deployment of orders:2 is under way" in text
    assert "the state has revision orders:1 and count 2; ECS runs revision orders:2" in text
    sandbox.rollouts("complete")
    assert_ok(migrator.prepare(handover()))


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"terraform": {"dir": "infra", "binary": "no-such-terraform"}}, "no-such-terraform was not found on PATH"),
        ({"terraform": "elsewhere"}, "elsewhere is not a folder"),
        ({"terraform": {"dir": "infra", "workspace": "prod"}}, "infra has no workspace prod"),
        ({"service": "aws_ecs_task_definition.orders"}, "is not an aws_ecs_service"),
        ({"aws": {"account": "000000000001"}}, "credentials are for account 123456789012"),
        ({"aws": {"region": "eu-west-1"}}, "the resource is in us-east-1"),
        ({"aws": {"profile": "nobody"}}, "The config profile (nobody) could not be found"),
        ({"aws": {"role_arn": "arn:aws:iam::999999999999:role/other"}}, "credentials are for account 999999999999"),
    ],
)
def test_bad_input_names_its_cause(sandbox, sketch, inputs, cause):
    assert cause in refused(sandbox, handover(**inputs))


def test_missing_credentials(sandbox, sketch, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "no AWS credentials were found" in refused(sandbox, handover())


def test_state_of_another_account(sandbox, sketch):
    write("infra/terraform.tfstate", json.dumps(sketch).replace("123456789012", "210987654321"))
    assert "the resource is in 210987654321" in refused(sandbox, handover())


def test_deleted_service(sandbox, sketch):
    sandbox.client("ecs").delete_service(cluster="shop", service="orders", force=True)
    assert "ECS has no active service shop/orders" in refused(sandbox, handover())


@pytest.mark.parametrize(
    ("version", "blocked"), [("5.36.0", True), ("5.4.0", True), ("5.37.0", False), ("5.100.0", False)]
)
def test_track_latest_needs_provider_5_37(sandbox, sketch, version, blocked):
    write(
        "infra/.terraform.lock.hcl", f'provider "registry.terraform.io/hashicorp/aws" {{\n version = "{version}"\n}}\n'
    )
    if blocked:
        assert f"needs version 5.37 of the AWS provider, and infra has {version}" in refused(
            sandbox, handover(method="track-latest")
        )
    else:
        assert_ok(migrator.prepare(handover(method="track-latest")))


def test_unsafe_track_latest_is_not_kept(sandbox, sketch):
    sketch["resources"][1]["instances"][0]["attributes"]["track_latest"] = True
    rewrite_state(sketch)
    assert "would deregister the live revision" in refused(sandbox, handover())


def test_task_definition_is_not_taken_from_a_service_that_stays(sandbox, sketch):
    sketch["resources"].append(copy.deepcopy(sketch["resources"][0]) | {"name": "worker"})
    rewrite_state(sketch)
    assert "aws_ecs_service.worker uses the same task definition" in refused(sandbox, handover(method="whole-service"))


def test_edit_that_a_later_step_would_refuse_is_refused_before_any_file_is_written(sandbox, sketch):
    write("infra/outputs.tf", 'output "all" {\n  value = aws_ecs_service.orders\n}\n')
    assert "infra/outputs.tf:2: output.all refers to" in refused(sandbox, handover(method="whole-service"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("ecspresso.yml", "cluster: shop\nservice: billing\n", "is for shop/billing"),
        ("ecs-service-def.json", '{"desiredCount": 1}', "every deploy would set the count to 1"),
        ("ecs-task-def.json", '{"family": "billing"}', "has the family billing"),
    ],
)
def test_existing_ecspresso_files_are_checked(sandbox, sketch, name, content, cause):
    write(f"deploy/{name}", content)
    assert cause in refused(sandbox, handover())
    assert tree("deploy") == {f"deploy/{name}": content.encode()}


def test_finished_run_is_not_done_for_another_state_or_account(sandbox, sketch, monkeypatch):
    path = playbook(step("ecs.survey", {"terraform": "infra", "service": "aws_ecs_service.orders", "ecspresso": "d"}))
    assert_ok(migrator.run(path))
    rewrite_state(sketch | {"lineage": "two"})
    assert "lineage of the state of infra: was one, is now two" in refused(sandbox, path)
    rewrite_state(sketch)
    assert_ok(migrator.run(path))
    other = sandbox.client("sts").assume_role(RoleArn="arn:aws:iam::999999999999:role/other", RoleSessionName="test")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", other["Credentials"]["AccessKeyId"])
    assert "AWS account: was 123456789012, is now 999999999999" in refused(sandbox, path)


@pytest.mark.parametrize(
    ("meddle", "fault"),
    [
        (lambda ecs: ecs.update_service(cluster="shop", service="orders", taskDefinition="orders:1"), "went back"),
        (lambda ecs: ecs.deregister_task_definition(taskDefinition="orders:2"), "orders:2 was deregistered"),
        (
            lambda ecs: ecs.update_service(cluster="shop", service="orders", enableExecuteCommand=True),
            "enableExecuteCommand",
        ),
    ],
)
def test_proof_fails_for_a_changed_service_but_not_for_deploys_or_scaling(sandbox, sketch, meddle, fault):
    deploy(sandbox, "shop/orders:2")
    path = playbook(
        step("ecs.stable", {"services": "shop/orders"}, id="before"),
        step("pause", {"message": "meddle", "until": step("assert.file", {"path": "go"})}),
        step("ecs.unchanged", {"before": "${{ steps.before.outputs.snapshots }}"}),
    )
    assert migrator.run(path).exit_code == 4
    meddle(sandbox.client("ecs"))
    Path("go").touch()
    assert fault in refused(sandbox, path)
    deploy(sandbox, "shop/orders:3")
    scale(sandbox, 7)
    assert "scaled from 2 to 7" in " ".join(assert_ok(migrator.run(path)).warnings)


def test_service_keeps_its_folder_when_another_joins(sandbox, sketch):
    assert_ok(migrator.prepare(handover()))
    sandbox.client("ecs").create_service(cluster="shop", serviceName="worker", taskDefinition="orders", desiredCount=1)
    worker = copy.deepcopy(sketch["resources"][0]) | {"name": "worker"}
    worker["instances"][0]["attributes"]["name"] = "worker"
    rewrite_state(sketch | {"resources": [*sketch["resources"], worker]})
    write("infra/worker.tf", 'resource "aws_ecs_service" "worker" {}')
    assert_ok(migrator.prepare(handover(service=["aws_ecs_service.orders", "aws_ecs_service.worker"])))
    assert sorted(map(str, Path("deploy").rglob("*.yml"))) == ["deploy/ecspresso.yml", "deploy/worker/ecspresso.yml"]


@pytest.mark.parametrize("command", [migrator.plan, migrator.run])
def test_blockers_of_the_service_the_code_and_the_files_come_at_once(sandbox, sketch, command):
    sandbox.rollouts("hang")
    deploy(sandbox, "shop/orders:2")
    write(
        "infra/outputs.tf",
        'output "a" {\n value = aws_ecs_service.orders\n}\noutput "b" {\n value = aws_ecs_service.orders.tags\n}',
    )
    write("deploy/ecspresso.yml", "region: us-east-1\ncluster: shop\nservice: billing\n")
    before = (tree("infra"), tree("deploy"))

    report = command(handover(method="whole-service"))

    causes = ["is under way", "output.a refers to", "output.b refers to", "is for shop/billing"]
    assert [next(cause for cause in causes if cause in each.message) for each in report.blockers] == causes
    assert (report.exit_code, tree("infra"), tree("deploy")) == (3, *before)


def test_look_up_of_what_is_forgotten_blocks(sandbox, sketch):
    write("deploy/ecspresso.yml", "region: us-east-1\ncluster: shop\nservice: orders\ntask_definition: task.json\n")
    write("deploy/task.json", '{"family": "{{ tfstate `aws_ecs_task_definition.orders.family` }}"}')
    report = migrator.prepare(handover(task_definition="remove"))
    assert report.blockers[0].message.startswith("deploy/task.json looks up aws_ecs_task_definition.orders,")
