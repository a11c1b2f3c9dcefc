import json
import os
from pathlib import Path

from support import hide_program, migrate, playbook, step, tf, tree, write

import migrator


def by_subject(*arguments, **options):
    return {each.subject: each for each in migrator.doctor(*arguments, **options)}


def test_machine_is_checked_without_a_playbook(sandbox, monkeypatch):
    found = by_subject()
    assert [found[name].status for name in ("terraform", "pulumi", "git", "AWS")] == ["ok"] * 4
    assert found["terraform"].detail.startswith("1.15.") and ":123456789012:" in found["AWS"].detail
    assert migrate("doctor").returncode == 0

    hide_program(monkeypatch, "terraform")
    hide_program(monkeypatch, "tofu")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    result = migrate("doctor")
    assert result.returncode == 3
    assert "✗ terraform: not on PATH" in result.stdout and "✗ AWS: no AWS credentials" in result.stdout


def test_old_program_is_warned_of(sandbox, monkeypatch):
    write("bin/ecspresso", "#!/bin/sh\necho ecspresso v2.1.0\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    assert by_subject()["ecspresso"].remedy == "Upgrade to 2.3 or later."


def test_each_root_stack_and_store_is_tried_and_nothing_is_written(sandbox, infra):
    sandbox.client("s3").create_bucket(Bucket="runs")
    infra.create('resource "terraform_data" "a" {}')
    write("lost/main.tf", 'terraform {\n  backend "s3" {\n    bucket = "gone"\n    key = "a"\n  }\n}\n')
    write("program/Pulumi.yaml", "name: program\nruntime: python\n")
    sandbox.pulumi(Path("program"), "stack", "init", "prod")
    stacks = [step("pulumi.outputs", {"pulumi": {"dir": "program", "stack": "${{ inputs.stack }}"}})]
    path = playbook(tf("clean"), tf("clean", "lost"), *stacks, inputs={"stack": {"default": "prod"}})
    files = tree()

    found = by_subject(path, store="s3://runs/x")

    assert "Terraform 1.15" in found["infra"].detail and "holds 1 resource" in found["infra"].detail
    assert [found[name].status for name in ("infra", "lost", "program/prod", "store")] == ["ok", "failed", "ok", "ok"]
    assert tree() == files
    assert "Contents" not in sandbox.client("s3").list_objects_v2(Bucket="runs")
    found = by_subject(path, store="s3://no-such-bucket", inputs={"stack": "dev"})
    assert [found[name].status for name in ("program", "store")] == ["failed", "failed"]
    assert by_subject(path, store="infra/main.tf/runs")["store"].status == "warning"


def test_state_of_another_account_than_the_credentials_fails(sandbox):
    instance = {"attributes": {"arn": "arn:aws:ecs:us-east-1:210987654321:service/shop/orders"}}
    resource = {"mode": "managed", "type": "aws_ecs_service", "name": "orders", "instances": [instance]}
    write("infra/terraform.tfstate", json.dumps({"version": 4, "resources": [resource]}))
    write("infra/main.tf", "")
    inputs = {"terraform": "infra", "service": "aws_ecs_service.orders", "ecspresso": "deploy"}
    found = by_subject(playbook(step("ecs-to-ecspresso", inputs)))
    assert (found["infra"].status, "in another account: 210987654321" in found["infra"].detail) == ("failed", True)
    role = {"aws": {"role_arn": "arn:aws:iam::210987654321:role/deploy"}}
    assert by_subject(playbook(step("ecs-to-ecspresso", inputs | role)))["infra"].status == "ok"
