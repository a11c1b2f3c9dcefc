"""What takes the place of a reference to a forgotten resource."""

import json
from pathlib import Path

import pytest

from migrator import BlockedError
from migrator._hcl.module import Module
from migrator._owners.terraform.editor.edit_result import EditResult
from migrator._owners.terraform.editor.references import Leaving, Rewiring
from migrator._owners.terraform.state import State

FORGOTTEN = """
resource "aws_ecs_task_definition" "t" {
  family        = "orders"
  task_role_arn = var.a ? var.b : var.c
}
resource "aws_ecs_service" "s" {
  provider      = aws.eu
  name          = aws_ecs_task_definition.t.family
  cluster       = aws_ecs_cluster.c.id
  desired_count = 2
}
"""
HELD = {
    ("aws_ecs_task_definition", "t"): {"arn": "arn:aws:ecs:r:1:task-definition/orders:3", "revision": 3},
    ("aws_ecs_service", "s"): {"desired_count": 10},
}


def rewired(code):
    module = Module(Path(), "infra", {Path("a.tf"): FORGOTTEN.encode(), Path("b.tf"): code.encode()})
    resources = [
        {"mode": "managed", "type": kind, "name": name, "instances": [{"attributes": attributes}]}
        for (kind, name), attributes in HELD.items()
    ]
    state = State(json.dumps({"version": 4, "resources": resources}).encode(), "infra")
    Rewiring(module, [Leaving(each.address, {"": [each]}) for each in state.managed()], EditResult()).run()
    return module.document("b.tf").text.decode(), module.document("a.tf").text.decode().removeprefix(FORGOTTEN)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("aws_ecs_service.s.cluster", "aws_ecs_cluster.c.id"),
        ("aws_ecs_service.s.desired_count * 2", "10 * 2"),
        ('"x/${aws_ecs_task_definition.t.family}:${aws_ecs_task_definition.t.revision}"', '"x/orders:${3}"'),
        ("aws_ecs_task_definition.t.task_role_arn == 1", "(var.a ? var.b : var.c) == 1"),
        ("aws_ecs_task_definition.t.arn", '"arn:aws:ecs:r:1:task-definition/orders:3"'),
    ],
)
def test_value_stays_the_same(before, after):
    assert rewired(f"locals {{\n  x = {before}\n}}\n") == (f"locals {{\n  x = {after}\n}}\n", "")


def test_data_source_keeps_the_provider_and_avoids_a_taken_name():
    code = 'data "aws_ecs_service" "s" {\n  service_name = aws_ecs_service.s.name\n}\n'
    assert rewired(code) == (
        code.replace("aws_ecs_service.s.name", "data.aws_ecs_service.s_live.service_name"),
        '\ndata "aws_ecs_service" "s_live" {\n  provider     = aws.eu\n'
        '  cluster_arn  = aws_ecs_cluster.c.id\n  service_name = "orders"\n}\n',
    )


def test_data_source_is_added_when_a_killed_run_had_rewired_only_its_users():
    assert 'data "aws_ecs_service" "s"' in rewired("locals {\n  x = data.aws_ecs_service.s.arn\n}\n")[1]


@pytest.mark.parametrize(
    "argument",
    [
        "x = aws_ecs_service.s",
        "x = aws_ecs_service.s[*].id",
        "x = aws_ecs_task_definition.t.container_definitions",
        "lifecycle { replace_triggered_by = [aws_ecs_task_definition.t.arn] }",
    ],
)
def test_reference_without_a_safe_stand_in_blocks_with_its_line(argument):
    with pytest.raises(BlockedError, match=r"infra/b\.tf:2: a\.b refers to"):
        rewired(f'resource "a" "b" {{\n  {argument}\n}}\n')
