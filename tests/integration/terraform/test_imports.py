"""An import says done only of the object that was named, and keeps a secret id to the state."""

import json
from pathlib import Path

import pytest
from support import assert_ok, blocker, migrate, playbook, tf, tree, write

import migrator

PASSWORD = 'p<&"lanted-Pw-16'


def holders(*words):
    return {str(e) for e in Path().rglob("*") if e.is_file() and any(word in e.read_bytes() for word in words)}


def test_password_is_imported_and_is_in_the_state_alone(infra, toolchain, monkeypatch):
    toolchain("terraform 1.15", "3", "random")
    code = write(infra.main, 'resource "random_password" "admin" {\n  length = 16\n}\n').read_bytes()
    infra("init")
    monkeypatch.setenv("ADMIN", PASSWORD)
    path = playbook(tf("import", resources={"random_password.admin": "${{ env.ADMIN }}"}))

    for command in (["plan"], ["prepare"], ["run", "-y"]):
        if command[0] == "run":
            assert "Run `migrate run` to import it" in infra("apply", "-auto-approve", check=False).stderr
        result = migrate(*command, path, "--diff", "--report", f"out/{command[0]}.json")
        write(f"out/{command[0]}.txt", result.stdout + result.stderr)
        assert result.returncode == 0, result.stdout

    (resource,) = json.loads(infra("state", "pull").stdout)["resources"]
    assert (resource["instances"][0]["attributes"]["result"], infra.is_clean()) == (PASSWORD, True)
    assert holders(b"lanted-Pw") == {"infra/terraform.tfstate"}
    assert_ok(migrator.tidy(path))
    assert ([each.read_bytes() for each in Path("infra").glob("*.tf")], infra.is_clean()) == ([code], True)
    other = playbook(tf("import", resources={"random_password.admin": "none"}), name="other")
    assert "with another id" in blocker(migrator.run(other))


def test_secret_from_the_environment_is_written_neither_as_an_id_nor_as_a_value(infra, monkeypatch):
    infra.create('resource "terraform_data" "a" {}\n')
    infra.add('resource "terraform_data" "b" {}')
    monkeypatch.setenv("DB_PASSWORD", "planted-value")
    assert_ok(migrator.run(playbook(tf("import", resources={"terraform_data.b": "${{ env.DB_PASSWORD }}"}))))
    path = playbook(tf("set", resources={"terraform_data.a": {"input": "${{ env.DB_PASSWORD }}"}}), name="other")
    assert "a secret would be written into the code" in blocker(migrator.run(path))
    assert (infra.ids()["b"], holders(b"planted-")) == ("planted-value", {"infra/terraform.tfstate"})


def test_object_that_only_mentions_the_id_is_another(infra):
    infra.create('resource "terraform_data" "a" {\n  input = "other-id"\n}\n')
    assert "with another id" in blocker(
        migrator.run(playbook(tf("import", resources={"terraform_data.a": "other-id"})))
    )


@pytest.mark.sweep
def test_provider_says_whether_a_joined_id_is_the_object_at_the_address(infra):
    infra.create(
        """
        resource "aws_security_group" "b" {}

        resource "aws_security_group" "web" {
          egress {
            protocol        = "tcp"
            from_port       = 443
            to_port         = 443
            security_groups = [aws_security_group.b.id]
          }
        }

        resource "aws_security_group_rule" "in" {
          security_group_id = aws_security_group.b.id
          type              = "ingress"
          protocol          = "tcp"
          from_port         = 80
          to_port           = 80
          cidr_blocks       = ["10.0.0.0/8"]
        }
        """
    )
    group = infra.ids()["b"]
    refused = migrator.run(playbook(tf("import", resources={"aws_security_group.web": group})))
    assert "with another id" in blocker(refused)
    same = {"aws_security_group_rule.in": f"{group}_ingress_tcp_80_80_10.0.0.0/8"}
    assert assert_ok(migrator.run(playbook(tf("import", resources=same), name="other"))).verdict == "nothing"


def test_backend_config_without_a_backend_block_blocks(infra):
    write(infra.main, 'resource "terraform_data" "a" {}\n')
    root, before = {"dir": "infra", "backend_config": {"bucket": "state", "key": "x"}}, tree("infra")
    assert "has no `backend` block" in blocker(
        migrator.run(playbook(tf("import", root, resources={"terraform_data.a": "x"})))
    )
    assert tree("infra") == before


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("infra/more.tf", "locals {}\n".encode("utf-16")),
        ("infra/more.tf.json", "{}".encode("utf-16-le")),
        ("infra/m/more.tf", '# caf\xe9\nlocals {\n  a = "caf\xe9"\n}\n'.encode("latin-1")),
    ],
)
def test_file_that_is_not_utf8_is_named_before_any_write(infra, name, content):
    write("infra/m/main.tf", "")
    infra.create('resource "terraform_data" "a" {}\n\nmodule "m" {\n  source = "./m"\n}\n')
    Path(name).write_bytes(content)
    before = tree("infra")
    assert f"{name}:1: this file is not UTF-8" in blocker(
        migrator.run(playbook(tf("forget", resources="terraform_data.a")))
    )
    assert tree("infra") == before


def test_comment_in_another_encoding_is_named_and_kept(infra):
    infra.create('resource "terraform_data" "a" {}\n')
    infra.main.write_bytes(b"# caf\xe9\n" + infra.main.read_bytes())
    report = assert_ok(migrator.run(playbook(tf("forget", resources="terraform_data.a"))))
    assert (report.warnings[0].startswith("infra/main.tf:1: "), infra.main.read_bytes()[:7]) == (True, b"# caf\xe9\n")


def test_secret_id_in_a_module_is_fenced_and_stays_out_of_a_later_forget(infra, monkeypatch):
    write("infra/m/main.tf", "")
    infra.create('module "m" {\n  source = "./m"\n}\n')
    write("infra/m/main.tf", 'resource "terraform_data" "b" {}\n')
    monkeypatch.setenv("DB_PASSWORD", "planted-value")
    path = playbook(tf("import", resources={"module.m.terraform_data.b": "${{ env.DB_PASSWORD }}"}))
    assert_ok(migrator.prepare(path))
    assert "Run `migrate run` to import it" in infra("apply", "-auto-approve", check=False).stderr
    assert_ok(migrator.run(path))

    assert_ok(migrator.run(playbook(tf("forget", resources="module.m.terraform_data.b"), name="later")))

    assert {each for each in holders(b"planted-") if "backup" not in each} == set()
    assert ("import" in Path("infra/migrations.tf").read_text(), infra.is_clean()) == (False, True)


def test_password_whose_import_forces_a_replacement_blocks_with_the_cause(infra, toolchain):
    toolchain("terraform 1.15", "3", "random")
    write(infra.main, 'resource "random_password" "a" {\n  length  = 16\n  special = false\n}\n')
    assert "is empty" in blocker(migrator.plan(playbook(tf("import", resources={"random_password.a": ""}))))
    refusal = blocker(migrator.plan(playbook(tf("import", resources={"random_password.a": PASSWORD}))))
    assert "replace  random_password.a  (special)" in refusal
