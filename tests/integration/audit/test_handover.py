"""A handover that is put together from two owners, with the real tools."""

from pathlib import Path

import pytest
from support import assert_ok, write

import migrator
from migrator import sdk

KEPT = 'resource "terraform_data" "kept" {}\n'


def addresses(sandbox, folder):
    return sandbox.terraform(Path(folder), "state", "list").stdout.split()


@pytest.fixture
def playbook(sandbox, infra):
    infra.create(KEPT + 'resource "terraform_data" "old" {}\n')
    write("other/main.tf", KEPT)
    sandbox.terraform(Path("other"), "init")
    sandbox.terraform(Path("other"), "apply", "-auto-approve")
    write("other/new.tf", 'resource "terraform_data" "new" {}\n')
    source, destination = (sdk.load_owner("terraform", terraform=each) for each in ("infra", "other"))
    resource = sdk.Resource("terraform_data.old", "terraform_data", infra.ids()["old"])
    steps = sdk.handover(source, destination, [resource], {"terraform_data.old": "terraform_data.new"})
    return migrator.Playbook("to-other", steps, edits="local")


def test_resource_goes_from_one_root_to_another(sandbox, infra, playbook):
    live_id = infra.ids()["old"]
    assert assert_ok(migrator.plan(playbook)).verdict == "state"
    assert addresses(sandbox, "other") == ["terraform_data.kept"]

    assert [each.uses for each in assert_ok(migrator.run(playbook)).steps[-2:]] == ["owner.clean"] * 2
    assert addresses(sandbox, "infra") == ["terraform_data.kept"]
    assert live_id in sandbox.terraform(Path("other"), "state", "show", "terraform_data.new").stdout
    assert infra.is_clean()

    # The block that a person wrote at the destination stays.
    assert_ok(migrator.rollback(playbook, accept_conflict=True))
    assert (infra.ids()["old"], addresses(sandbox, "other")) == (live_id, ["terraform_data.kept"])


def test_handover_is_not_done_while_an_owner_has_a_change_pending(infra, playbook):
    infra.add('resource "terraform_data" "extra" {}')
    (blocker,) = migrator.run(migrator.Playbook("check", playbook.steps[-2:][::-1])).blockers
    assert blocker.message == "the next run of Terraform infra would make changes"
    assert "terraform_data.extra" in blocker.details[0]
