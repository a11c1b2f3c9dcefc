"""A rollback brings back each forgotten state entry as it was."""

import json
import random
import shutil
from pathlib import Path

import pytest
from support import assert_ok, blocker, commit_and_push, playbook, step, tf, with_upstream, write

import migrator
from migrator._hcl.values import to_hcl

KEYS = [
    "*.example.com",
    "${x}",
    "%{if}",
    "$${y}",
    "a\u00a0b",
    "a\u0085b",
    'say "hi"',
    "back\\slash",
    "a.b[0]",
    "é",
    "0",
    "",
]
BODIES = {
    "terraform_data": 'input = { a = ["b"] }\n  triggers_replace = 1',
    "random_pet": 'keepers = { image = "v1" }',
    "random_password": "length = 20\n  special = false",
    "random_id": "byte_length = 24",
}


@pytest.fixture
def with_random(toolchain):
    toolchain("terraform 1.15", "3", "random")


def entries(infra):
    resources = json.loads(infra("state", "pull").stdout)["resources"]
    return {
        (each.get("module"), each["type"], each["name"], one.get("index_key")): (each["provider"], one)
        for each in resources
        for one in each["instances"]
    }


def files():
    return {path: path.read_bytes() for path in [*Path().rglob("*.tf"), *Path().glob("*.json")]}


def random_blocks(pick, prefix):
    """Code, and some addresses in it, spelt as a person might."""
    code, addresses = "", []
    for number, kind in enumerate(pick.sample(sorted(BODIES), len(BODIES))):
        keys, name = pick.sample(KEYS, 5), f"{kind}.r{number}"
        shape = ["", "count = 3", *[f"for_each = toset({to_hcl(keys)})"] * 2][number]
        code += f'resource "{kind}" "r{number}" {{\n  {shape}\n  {BODIES[kind]}\n}}\n\n'
        indexes = [] if not shape else ["0", "1", "2"] if "count" in shape else [*map(to_hcl, keys)]
        some = pick.sample(indexes, pick.randrange(len(indexes))) if indexes else []
        addresses += [f"{prefix}{name}[{each}]" for each in some] or [prefix + name]
    return code, addresses


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(each, marks=pytest.mark.sweep) for each in range(2, 8))])
def test_any_mix_of_resources_and_keys_comes_back_whole(infra, with_random, seed):
    pick = random.Random(seed)
    (outer, addresses), (inner, more) = random_blocks(pick, ""), random_blocks(pick, "module.m.")
    write("infra/m/main.tf", inner)
    infra.create(outer + 'module "m" {\n  source = "./m"\n}\n')
    before, code, path = entries(infra), files(), playbook(tf("forget", resources=addresses + more))

    assert_ok(migrator.run(path))
    assert len(entries(infra)) <= len(before) - len(addresses + more)
    assert_ok(migrator.rollback(path))

    assert (entries(infra), files(), infra.is_clean()) == (before, code, True)


def test_odd_keys_work_in_the_other_steps(infra):
    keys = to_hcl(["${x}", "%{if}", "a\u00a0b", "stays"])
    infra.create(f'resource "terraform_data" "a" {{\n  for_each = toset({keys})\n}}\n')
    infra.add('output "o" {\n  value = terraform_data.a["$${x}"].id\n}')
    infra("apply", "-auto-approve")
    ids, code = infra.ids(), files()
    path = playbook(
        tf("ignore_changes", resources={'terraform_data.a["${x}"]': "input"}),
        tf("set", resources={'terraform_data.a["a\u00a0b"]': {"input": 1}}),
        tf("forget", resources='terraform_data.a["%%{if}"]'),
        tf("clean", resources='terraform_data.a["a\\u00a0b"]'),
    )
    assert_ok(migrator.run(path))
    assert (len(infra.ids()), set(infra.ids().values()) < set(ids.values())) == (3, True)
    assert_ok(migrator.rollback(path, accept_conflict=True))
    assert (infra.ids(), files()) == (ids, code)


@pytest.mark.parametrize("edit", [migrator.run, migrator.prepare])
def test_entry_that_a_colleague_forgot_comes_back_and_their_apply_cannot_make_a_second(
    infra, with_random, tmp_path_factory, edit
):
    infra.create('resource "random_password" "admin" {\n  length = 20\n}\n')
    before, path = entries(infra), playbook(tf("forget", resources="random_password.admin"))
    with_upstream(tmp_path_factory.mktemp("upstream"), ignored=["*.tfstate*", ".terraform"])
    assert edit(path).files
    commit_and_push()
    infra("apply", "-auto-approve")
    assert_ok(migrator.run(path))
    assert migrator.rollback(path).exit_code == 4
    commit_and_push()

    refused = infra("apply", "-auto-approve", check=False)

    assert ("`migrate rollback` restores them" in refused.stderr, entries(infra)) == (True, {})
    assert_ok(migrator.rollback(path))
    assert (entries(infra), infra.is_clean()) == (before, True)


def test_password_that_no_backup_has_blocks_before_any_edit(infra, with_random, tmp_path_factory):
    infra.create('resource "random_password" "admin" {\n  length = 20\n}\n')
    path = playbook(tf("forget", resources="random_password.admin"))
    with_upstream(tmp_path_factory.mktemp("upstream"), ignored=["*.tfstate*", ".terraform"])
    assert_ok(migrator.prepare(path, store=tmp_path_factory.mktemp("elsewhere")))
    commit_and_push()
    infra("apply", "-auto-approve")
    assert_ok(migrator.run(path))
    code = files()
    assert "no backup of this run has it" in blocker(migrator.rollback(path))
    assert files() == code


def test_tainted_resource_comes_back_tainted_once_the_conflict_is_accepted(infra):
    infra.create('resource "terraform_data" "a" {}\n')
    infra("taint", "terraform_data.a")
    before, path = entries(infra), playbook(tf("forget", resources="terraform_data.a"))
    assert_ok(migrator.run(path))
    assert "replace  terraform_data.a" in blocker(migrator.rollback(path))
    assert_ok(migrator.rollback(path, accept_conflict=True))
    assert entries(infra) == before


@pytest.mark.sweep
def test_security_group_rule_comes_back(infra):
    infra.create(
        """
        resource "aws_security_group" "web" {}

        resource "aws_security_group_rule" "https" {
          security_group_id = aws_security_group.web.id
          type              = "ingress"
          protocol          = "tcp"
          from_port         = 443
          to_port           = 443
          cidr_blocks       = ["10.0.0.0/8"]
        }
        """
    )
    ids, path = infra.ids(), playbook(tf("forget", resources="aws_security_group_rule.https"))
    assert_ok(migrator.run(path))
    assert_ok(migrator.rollback(path))
    assert (infra.ids(), infra.is_clean()) == (ids, True)


def test_rollback_names_an_object_that_another_has_taken_the_place_of(infra, monkeypatch):
    infra.create('resource "terraform_data" "a" {}\n')
    first, code = infra.ids()["a"], infra.main.read_text()
    path = playbook(tf("forget", resources="terraform_data.a"), step("pause", {"message": "Wait.", "until": "env.GO"}))
    assert migrator.run(path).exit_code == 4
    infra.main.write_text(code)
    infra("apply", "-auto-approve")
    second = infra.ids()
    monkeypatch.setenv("GO", "1")
    assert_ok(migrator.run(path))
    report = assert_ok(migrator.rollback(path))
    assert (infra.ids(), first in "".join(report.warnings)) == (second, True)


def test_last_resource_of_a_provider_comes_back_in_a_fresh_clone_and_after_init(infra, with_random):
    infra.create('resource "random_pet" "a" {}\n')
    ids, path = infra.ids(), playbook(tf("forget", resources="random_pet.a"))
    assert_ok(migrator.run(path))
    shutil.rmtree("infra/.terraform")
    assert_ok(migrator.run(playbook(tf("clean"), path="clean.yaml", name="clean")))
    assert_ok(migrator.rollback(path, dry_run=True))

    infra("init")
    assert "under `required_providers`" in blocker(migrator.rollback(path))
    write(
        "infra/versions.tf",
        'terraform {\n  required_providers {\n    random = { source = "hashicorp/random" }\n  }\n}\n',
    )
    infra("init")
    assert_ok(migrator.rollback(path))
    assert infra.ids() == ids
