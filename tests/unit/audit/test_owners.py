"""What owners answer without a tool."""

import pytest
from audit_findings_data import ARN

import migrator
from migrator import sdk

TERRAFORM = {"terraform": "infra"}
PULUMI = {"pulumi": {"dir": "app", "stack": "dev"}}


def test_direction_that_is_not_offered_blocks_before_there_is_a_playbook():
    terraform, pulumi = sdk.load_owner("terraform", **TERRAFORM), sdk.load_owner("pulumi", **PULUMI)
    resources = [sdk.Resource("aws_sns_topic.a", "aws_sns_topic", "a")]
    with pytest.raises(migrator.BlockedError, match="Pulumi cannot adopt"):
        sdk.handover(terraform, pulumi, resources)
    with pytest.raises(migrator.BlockedError, match="ecspresso cannot release"):
        sdk.handover(sdk.load_owner("ecspresso", ecspresso="deploy"), terraform, resources)


def test_unknown_owner_is_named():
    with pytest.raises(migrator.PlaybookError, match="Did you mean terraform"):
        sdk.load_owner("teraform")


def test_terraform_imports_by_what_the_table_says():
    resources = [
        sdk.Resource("aws_ecs_task_definition.a", "aws_ecs_task_definition", "a", ARN("ecs", "task-definition/a:1")),
        sdk.Resource("aws_iam_role.a", "aws:iam/role:Role", "a", ARN("iam", "role/a")),
    ]
    (step,) = sdk.load_owner("terraform", **TERRAFORM).adopt(resources)
    assert list(step.resources.values()) == [resources[0].arn, "a"]


@pytest.mark.parametrize("key", [r'"a*?"', r'"a\\*"', r'"é \"b\"\n"', "0"])
def test_terraform_releases_the_address_that_a_state_has(key):
    (step,) = sdk.load_owner("terraform", **TERRAFORM).release([sdk.Resource(f"aws_sns_topic.a[{key}]")])
    assert step.resources == [f"aws_sns_topic.a[{key}]"]
