"""Each kind of finding, and its near misses, from states that are written by hand."""

import json
from pathlib import Path

import pytest
from audit_findings_data import ARN, TOPIC
from support import assert_ok, playbook, spy_on_terraform, step, tree, wait_until, write

import migrator
from migrator._api.read_only import read_only_run
from migrator._owners.terraform.inputs import TerraformRoot
from migrator._owners.terraform.root import Root
from migrator.sandbox._examples import deploy, scale


def found():
    return [(each.kind, each.severity) for each in migrator.audit().findings]


def test_data_source_and_a_state_that_two_folders_share_are_no_second_claim(root):
    root("a", {"aws_sns_topic.alerts": TOPIC})
    root("b", {"data.aws_sns_topic.alerts": TOPIC, "aws_sqs_queue.q": {"id": "q", "topic": TOPIC["arn"]}})
    assert found() == []
    assert migrator.audit(terraform=["a", "./a/"]).findings == []
    root("b", {"aws_sns_topic.ours": TOPIC}, workspace="prod")
    (finding,) = migrator.audit().findings
    assert (finding.subject, finding.owners) == (TOPIC["arn"], ["Terraform a", "Terraform b (workspace prod)"])


GROUP = {"id": "sg-0123abcd", "ingress": [{"protocol": "tcp", "from_port": 1, "to_port": 1, "cidr_blocks": ["a/8"]}]}
RULE = {
    "id": "sgr-0123abcd",
    "security_group_id": "sg-0123abcd",
    "ip_protocol": "tcp",
    "from_port": 1,
    "to_port": 1,
    "cidr_ipv4": "a/8",
}


@pytest.mark.parametrize(
    ("body", "is_mixed"),
    [
        ("ingress {}", True),
        ("ingress = []", True),
        ("egress {}", False),
        ("", False),
        ("ingress {}\nlifecycle {\n ignore_changes = [ingress]\n}", False),
        ('dynamic "ingress" {\n for_each = []\n}', False),
    ],
)
def test_inline_and_standalone_rules_in_one_root_with_the_group_in_a_module(root, body, is_mixed):
    write("modules/group/main.tf", f'resource "aws_security_group" "a" {{\n{body}\n}}\n')
    held = {"module.g.aws_security_group.a": GROUP, "aws_vpc_security_group_ingress_rule.b": RULE}
    root("infra", held, 'module "g" {\n  source = "../modules/group"\n}\n')
    assert found() == ([("mixed-rules", "conflict")] if is_mixed else [])


@pytest.fixture
def service(sandbox, root):
    """Makes a live service, and a root that has it as it is."""
    ecs = sandbox.client("ecs")
    ecs.create_cluster(clusterName="shop")
    containers = [{"name": "app", "image": "shop/orders:1", "memory": 128}]
    ecs.register_task_definition(family="orders", containerDefinitions=containers)
    ecs.create_service(cluster="shop", serviceName="orders", taskDefinition="orders", desiredCount=2)

    def make(ignored="", revision="aws_ecs_task_definition.orders.arn", **definition):
        arn = ARN("ecs", "task-definition/orders:1")
        held = {"id": ARN("ecs", "service/shop/orders"), "name": "orders", "cluster": "shop", "task_definition": arn}
        held |= {
            "desired_count": 2,
            "enable_execute_command": True,
            "tags_all": {"Team": "a"},
            "platform_version": None,
        }
        resources = {
            "aws_ecs_service.orders": held,
            "aws_ecs_task_definition.orders": {
                "id": "orders",
                "arn": arn,
                "container_definitions": json.dumps(containers),
            }
            | definition,
        }
        code = f"""
            resource "aws_ecs_task_definition" "orders" {{}}

            resource "aws_ecs_service" "orders" {{
              name                   = "orders"
              cluster                = "shop"
              task_definition        = {revision}
              desired_count          = 2
              enable_execute_command = true
              platform_version       = var.platform

              lifecycle {{
                ignore_changes = [{ignored}]
              }}
            }}
        """
        root("infra", resources, code)

    return make


def config(definition=None, folder="deploy", extra=""):
    write(f"{folder}/ecspresso.yml", f"cluster: shop\nservice: orders\nservice_definition: service.json\n{extra}")
    settings = {"enableExecuteCommand": False, "platformVersion": "1.4.0", "tags": [{"key": "Release", "value": "1"}]}
    write(f"{folder}/service.json", json.dumps(settings if definition is None else definition))


def test_service_that_only_terraform_sets_is_no_finding_until_something_else_does(sandbox, service):
    service()
    assert found() == []
    deploy(sandbox, "shop/orders:2")
    scale(sandbox, 10)
    (finding,) = migrator.audit().findings
    assert finding.next_runs == [
        "Terraform infra rolls it back from orders:2 to orders:1 and scales it from 10 tasks to 2."
    ]
    deploy(sandbox, "shop/orders:3")
    assert [each.id for each in migrator.audit().findings] == [finding.id]
    service("desired_count", revision="data.aws_ecs_task_definition.latest.arn")
    assert found() == []


def test_attributes_and_tags_that_both_tools_set_honour_what_each_ignores(service):
    service()
    config()
    (finding,) = migrator.audit().findings
    assert 'task_definition, enable_execute_command, tags["Release"], tags["Team"].' in finding.summary
    service('task_definition, enable_execute_command, tags["Release"]')
    assert migrator.audit().findings[0].summary.endswith('its tags["Team"].')
    config(extra="ignore: {tags: [Team]}")
    assert found() == []
    config(extra="region: eu-west-1")
    assert found() == []


def test_pipelines_decide_whether_deploys_update_the_service(service):
    service("task_definition")
    config(extra="# Deploy with --no-update-service")
    assert found() == [("flag", "note")]
    write(".github/workflows/deploy.yml", "# ecspresso deploy\nrun: ecspresso deploy --config deploy/ecspresso.yml\n")
    (finding,) = migrator.audit().findings
    assert (finding.severity, ".github/workflows/deploy.yml:2" in finding.evidence[-1]) == ("conflict", True)
    config()
    write(".github/workflows/deploy.yml", "run: |\n  ecspresso deploy \\\n    --no-update-service\n")
    assert found() == [("flag", "note")]


def test_grey_zone_says_how_far_behind_the_state_is_and_what_would_come_back(sandbox, service):
    service("task_definition")
    for release in "234":
        deploy(sandbox, f"shop/orders:{release}")
    audit = migrator.audit()
    (finding,) = audit.findings
    assert (audit.exit_code, finding.severity, "3 revisions behind" in finding.summary) == (0, "note", True)
    assert "orders:1 comes back, with shop/orders:1" in finding.next_runs[0]


def test_unsafe_track_latest_is_a_conflict_once_there_are_deploys(sandbox, service):
    service("task_definition", track_latest=True)
    assert found() == [("track-latest", "warning")]
    deploy(sandbox, "shop/orders:2")
    assert found() == [("track-latest", "conflict")]
    service("task_definition", track_latest=True, skip_destroy=True)
    assert found() == []


def refresh(**changes):
    """As `terraform apply -refresh-only` would leave the state."""
    state = Path("infra/terraform.tfstate")
    text = state.read_text().replace("orders:1", "orders:2")
    state.write_text(text.replace('"desired_count": 2', f'"desired_count": {changes.get("count", 2)}'))


def test_track_latest_with_skip_destroy_still_rolls_the_service_back(sandbox, service):
    service(track_latest=True, skip_destroy=True)
    assert found() == [("track-latest", "warning")]
    deploy(sandbox, "shop/orders:2")
    (finding,) = migrator.audit().findings
    assert (finding.severity, "rolls the service back" in finding.next_runs[0]) == ("conflict", True)

    refresh()
    write("infra/images.tf", 'locals {\n  image = "shop/orders:1"\n}\n')
    assert found() == [("track-latest", "conflict")]
    write("infra/images.tf", 'locals {\n  image = "shop/orders:2"\n}\n')
    assert found() == [("track-latest", "warning")]


def test_refresh_hides_neither_a_deploy_nor_a_scale_out(sandbox, service):
    service("task_definition", track_latest=True)
    deploy(sandbox, "shop/orders:2")
    scale(sandbox, 5)
    refresh(count=5)
    assert found() == [("shared", "conflict"), ("track-latest", "conflict")]

    # So it is after an apply that registered the second revision.
    sandbox.client("ecs").deregister_task_definition(taskDefinition="orders:1")
    assert found() == [("shared", "conflict"), ("track-latest", "warning")]


def test_new_is_blocked_where_no_method_can_work(sandbox, service):
    service(track_latest=True)
    deploy(sandbox, "shop/orders:2")
    write("infra/outputs.tf", 'output "all" {\n  value = aws_ecs_task_definition.orders\n}\n')
    Path("infra/.terraform.lock.hcl").write_text('provider "a/hashicorp/aws" {\n  version = "5.0.0"\n}\n')
    with pytest.raises(migrator.BlockedError, match="no method can hand shop/orders over") as raised:
        migrator.new()
    assert (len(raised.value.details), list(Path().glob("*.yaml"))) == (3, [])


def test_handover_whose_edit_was_taken_out_has_come_undone(sandbox, service):
    service()
    deploy(sandbox, "shop/orders:2")
    inputs = {"terraform": "infra", "service": "aws_ecs_service.orders", "ecspresso": "deploy"}
    assert_ok(migrator.prepare(playbook(step("ecs-to-ecspresso", inputs))))
    assert found() == [("flag", "note"), ("behind", "note")]
    Path("test.manifest.json").write_text(
        Path("test.manifest.json").read_text().replace('"test"', '"orders-to-ecspresso"')
    )
    assert migrator.new(migrator.audit().findings[1].id).path == "orders-to-ecspresso-2.yaml"
    service()
    assert found() == [("undone", "conflict"), ("flag", "note")]


def test_forgotten_resource_that_is_still_or_again_in_the_state(root):
    code = 'resource "aws_sns_topic" "alerts" {}\n'
    root("infra", {"aws_sns_topic.alerts": TOPIC}, code)
    assert_ok(
        migrator.prepare(
            playbook(step("terraform.forget", {"terraform": "infra", "resources": "aws_sns_topic.alerts"}))
        )
    )
    assert found() == [("unfinished", "warning")]
    write("infra/main.tf", code)
    assert found() == [("undone", "conflict")]


def test_canary_in_error_that_terraform_believes_healthy(sandbox, root):
    sandbox.faults(canary_errors={"probe": "The script has no handler"})
    client = sandbox.client("synthetics")
    settings = {"ArtifactS3Location": "s3://a", "ExecutionRoleArn": ARN("iam", "role/a"), "RuntimeVersion": "a"}
    client.create_canary(Name="probe", Code={"Handler": "a.b"}, Schedule={"Expression": "rate(1 hour)"}, **settings)
    wait_until(lambda: client.get_canary(Name="probe")["Canary"]["Status"]["State"] == "ERROR")
    root("infra", {"aws_synthetics_canary.probe": {"id": "probe", "arn": ARN("synthetics", "canary:probe")}})
    (finding,) = migrator.audit().findings
    assert ("believes it healthy" in finding.summary, "has no handler" in finding.evidence[0]) == (True, True)


def test_it_writes_nothing_starts_no_provider_and_batches_its_calls(sandbox, root, monkeypatch, tmp_path_factory):
    sandbox.client("ecs").create_cluster(clusterName="shop")
    for folder in "abc":
        held = {
            f"aws_ecs_service.s{n}": {
                "id": ARN("ecs", f"service/shop/{folder}{n}"),
                "name": f"{folder}{n}",
                "cluster": "shop",
            }
            for n in range(10)
        }
        root(folder, held)
    files, start = tree(), len(sandbox.requests())
    commands = spy_on_terraform(monkeypatch, tmp_path_factory.mktemp("spy"))
    assert migrator.audit().status == "clean"
    calls = sorted(each.operation for each in sandbox.requests()[start:])
    assert calls == ["DescribeScalableTargets", *["DescribeServices"] * 3, "GetCallerIdentity"]
    assert (tree(), commands()) == (files, [])


def test_ids_that_are_unique_only_within_another_resource_are_no_conflict(root):
    held = {f"aws_lambda_permission.{name}": {"id": "AllowEvents", "function_name": name} for name in "ab"}
    held |= {f"aws_appautoscaling_policy.{name}": {"id": "cpu", "arn": ARN("autoscaling", name)} for name in "ab"}
    held |= {f"aws_s3_object.{name}": {"id": "index.html", "bucket": name} for name in "ab"}
    root("a", held)
    assert found() == []
    root("b", {"aws_lambda_permission.c": held["aws_lambda_permission.a"], "aws_sns_topic.alerts": TOPIC})
    assert found() == [("two-states", "conflict")]


@pytest.mark.parametrize(("destroy", "conflicts"), [("true", 1), ("false", 0)])
def test_removed_block_ends_a_claim_only_if_it_forgets(root, destroy, conflicts):
    root("a", {"aws_sns_topic.alerts": TOPIC})
    root(
        "b",
        {"aws_sns_topic.alerts": TOPIC},
        f"removed {{\n from = aws_sns_topic.alerts\n lifecycle {{ destroy = {destroy} }}\n}}\n",
    )
    assert len(found()) == conflicts


def test_states_that_differ_only_in_their_address_are_two(root):
    for name in "ab":
        root(name, {}, 'terraform {\n  backend "http" {}\n}\n')
        write(
            f"{name}/.terraform/terraform.tfstate",
            json.dumps({"backend": {"type": "http", "config": {"address": name}}}),
        )
    with read_only_run() as run:
        assert (
            len({Root(run, TerraformRoot(dir=Path(name).absolute())).setup.place_of("default") for name in "ab"}) == 2
        )


def test_one_rule_or_attachment_under_two_ids_is_one_resource(root):
    attachment = {"role": "app", "policy_arn": "arn:aws:iam::aws:policy/ReadOnlyAccess"}
    for folder, kind in (("a", "aws_security_group_rule"), ("b", "aws_vpc_security_group_ingress_rule")):
        held = {
            f"{kind}.a": RULE | {"id": folder, "security_group_rule_id": "sgr-0123abcd"},
            "aws_iam_role_policy_attachment.a": attachment | {"id": f"app-{folder}"},
            "aws_sns_topic.own": {"id": ARN("sns", folder)},
        }
        root(folder, held)
    assert found() == [("two-states", "conflict")] * 2
