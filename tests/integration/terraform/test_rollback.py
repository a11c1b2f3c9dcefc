"""Rollbacks of Terraform's steps, and what a killed Terraform leaves."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from support import (
    MIGRATE,
    assert_ok,
    blocker,
    commit_and_push,
    git,
    migrate,
    playbook,
    spy_on,
    step,
    tf,
    wait_until,
    with_upstream,
    write,
)

import migrator

TWO = '# Mine.\nresource "terraform_data" "a" {}\n\nresource "terraform_data" "b" {}\n'
FORGET = tf("forget", resources="terraform_data.a")
MOVE = tf("move", resources={"terraform_data.b": "terraform_data.z"})


def code():
    return {path.name: path.read_bytes() for path in [*Path("infra").glob("*.tf"), *Path().glob("*.json")]}


def test_rollback_inverts_each_change_and_keeps_what_people_did_since(infra):
    infra.create(TWO)
    ids, path = infra.ids(), playbook(FORGET, MOVE)
    assert_ok(migrator.run(path))
    later, mine = 'resource "terraform_data" "later" {}', '\nresource "terraform_data" "mine" {}\n'
    infra.add(later)
    write("infra/migrations.tf", Path("infra/migrations.tf").read_text() + mine)
    infra("apply", "-auto-approve")
    newer, before = infra.ids(), code()
    assert (assert_ok(migrator.rollback(path, dry_run=True)).verdict, code(), infra.ids()) == ("state", before, newer)

    assert_ok(migrator.rollback(path))

    assert code() == {"main.tf": f"{TWO}\n{later}\n".encode(), "migrations.tf": mine.encode()}
    assert (infra.ids(), infra.is_clean()) == (ids | {name: newer[name] for name in ("later", "mine")}, True)


def test_edit_that_people_have_rewritten_blocks_until_the_file_is_kept(infra):
    infra.create(TWO)
    path = playbook(tf("ignore_changes", resources={"terraform_data.a": "input"}))
    assert_ok(migrator.run(path))
    infra.edit("[input]", "[input, triggers_replace]")
    before = infra.main.read_bytes()
    infra.main.rename("infra/other.tf")
    assert "infra/main.tf is gone" in blocker(migrator.rollback(path))
    Path("infra/other.tf").rename(infra.main)
    assert "--keep infra/main.tf" in blocker(migrator.rollback(path))
    assert_ok(migrator.rollback(path, keep=["infra/main.tf"]))
    assert code() == {"main.tf": before}


def test_import_is_undone_only_when_the_person_accepts_that_the_block_would_create_another(infra):
    infra.create(TWO)
    infra.add('resource "terraform_data" "c" {}')
    original, path = code(), playbook(tf("import", resources={"terraform_data.c": "found"}))
    assert_ok(migrator.run(path))
    assert ("create   terraform_data.c" in blocker(migrator.rollback(path)), "c" in infra.ids()) == (True, True)
    assert_ok(migrator.rollback(path, accept_conflict=True))
    assert (code(), list(infra.ids())) == (original, ["a", "b"])


def test_set_is_set_back_a_persons_change_waits_for_them_and_a_deletion_is_final(infra):
    infra.create(TWO.replace("{}", "{\n  input = 1\n}"))
    original, path = code(), playbook(tf("set", resources={"terraform_data.a": {"input": 2}}))
    assert_ok(migrator.run(path))
    assert_ok(migrator.rollback(path))
    assert (code(), infra.is_clean()) == (original, True)

    infra.add('resource "terraform_data" "c" {}')
    path = playbook(tf("apply", expect=[{"address": "terraform_data.c", "action": "create"}]))
    assert_ok(migrator.run(path))
    assert "put the code of infra back" in blocker(migrator.rollback(path))
    infra.main.write_bytes(original["main.tf"])
    assert_ok(migrator.rollback(path))
    assert list(infra.ids()) == ["a", "b"]

    write(infra.main, "")
    path = playbook(tf("apply", expect=[{"address": "*", "action": "delete"}]))
    assert [change.final for change in migrator.plan(path).steps[0].changes] == [True, True]
    assert_ok(migrator.run(path))
    assert "delete terraform_data.a" in blocker(migrator.rollback(path))


def test_code_goes_before_state_on_the_way_back_and_a_colleagues_apply_does_no_harm(infra, tmp_path_factory):
    infra.create(TWO)
    ids, path = infra.ids(), playbook(FORGET, MOVE)
    with_upstream(tmp_path_factory.mktemp("upstream"), ignored=["*.tfstate*"])
    first = git("rev-parse", "HEAD").strip()
    assert_ok(migrator.prepare(path, store=tmp_path_factory.mktemp("elsewhere")))
    commit_and_push()
    infra("apply", "-auto-approve")
    assert assert_ok(migrator.run(path)).verdict == "nothing"

    paused = migrator.rollback(path)

    assert (paused.exit_code, "infra/rollback.tf" in blocker(paused), list(infra.ids())) == (4, True, ["z"]), (
        paused.blockers
    )
    restored = code()
    git("stash", "--include-untracked")
    assert (migrator.rollback(path).exit_code, code()) == (4, restored)
    commit_and_push()
    infra("apply", "-auto-approve")
    assert infra.ids() == ids
    assert_ok(migrator.rollback(path))
    assert (git("diff", first), git("ls-files", "--others", "--exclude-standard"), infra.is_clean()) == ("", "", True)


S3_BACKEND = """
    terraform {
      backend "s3" {
        bucket       = "states"
        key          = "one"
        use_lockfile = true
      }
    }
"""
SLOW = """
    resource "terraform_data" "quick" {}

    resource "terraform_data" "slow" {
      depends_on = [terraform_data.quick]
      provisioner "local-exec" {
        command = "touch ../started; while [ ! -f ../go ]; do sleep 0.05; done"
      }
    }
"""
CREATE = tf("apply", expect=[{"address": "terraform_data.*", "action": "create"}])


@pytest.fixture
def at_work(infra, sandbox):
    """A run whose apply, on an S3 backend, has created one resource and is creating another."""
    sandbox.client("s3").create_bucket(Bucket="states")
    infra.create(S3_BACKEND + 'resource "terraform_data" "old" {}\n')
    infra.add(SLOW)
    with subprocess.Popen([*MIGRATE, "run", playbook(CREATE), "--yes"], stdout=subprocess.DEVNULL) as running:
        wait_until(Path("started").exists)
        yield running
        Path("go").touch()


def kill_with_its_child(running):
    (marker,) = Path(".migrator").rglob("*.child")
    running.kill()
    os.kill(json.loads(marker.read_text())[0], signal.SIGKILL)
    running.wait()
    Path("go").touch()


def test_own_lock_is_freed_a_finished_creation_is_imported_and_an_unfinished_one_is_left_to_a_person(at_work, infra):
    kill_with_its_child(at_work)
    assert (list(infra.ids()), migrator.plan("playbook.yaml").steps[0].status) == (["old"], "deferred")
    assert "may have created what the state lacks" in blocker(migrator.rollback("playbook.yaml"))

    report = migrator.run("playbook.yaml")

    assert [each.split()[4] for each in report.warnings] == ["freed", "imported"]
    assert (report.exit_code, list(infra.ids())) == (3, ["old", "quick"])
    infra(*report.blockers[0].details[1].split()[3:], "-auto-approve")
    assert_ok(migrator.run("playbook.yaml"))
    assert [each.action for each in migrator.status("playbook.yaml").history].count("mended") == 2


@pytest.mark.parametrize(
    "theirs", [{"Who": "colleague@laptop"}, {"Created": "2020-01-01T00:00:00Z"}, {"Operation": "OperationTypePlan"}]
)
def test_someone_elses_lock_is_never_broken(at_work, sandbox, theirs):
    kill_with_its_child(at_work)
    s3, place = sandbox.client("s3"), {"Bucket": "states", "Key": "one.tflock"}
    lock = json.loads(s3.get_object(**place)["Body"].read()) | theirs
    s3.put_object(**place, Body=json.dumps(lock))
    report = migrator.run("playbook.yaml")
    assert (report.exit_code, f"terraform force-unlock {lock['ID']}" in blocker(report)) == (5, True)
    assert json.loads(s3.get_object(**place)["Body"].read()) == lock


@pytest.mark.parametrize("moved", [False, True])
def test_state_that_terraform_could_not_save_is_saved_unless_the_stored_one_has_moved(at_work, infra, sandbox, moved):
    sandbox.faults(denied=["PUT"])
    Path("go").touch()
    assert (at_work.wait(), Path("infra/errored.tfstate").exists()) == (1, True)
    sandbox.faults(denied=[])
    made = {
        each["name"]: each["instances"][0]["attributes"]["id"]
        for each in json.loads(Path("infra/errored.tfstate").read_text())["resources"]
    }
    if moved:
        infra("state", "rm", "terraform_data.old")
        assert "terraform state push errored.tfstate" in blocker(migrator.run("playbook.yaml"))
        assert infra.ids() == {}
    else:
        assert_ok(migrator.run("playbook.yaml"))
        assert (infra.ids(), Path("infra/errored.tfstate").exists()) == (made, False)


def test_planted_secrets_are_only_in_the_private_backups(infra, monkeypatch):
    planted = {name: f"planted-{name}-value" for name in ("input", "variable", "typed", "backend")}
    monkeypatch.setenv("SERVICE_TOKEN", planted["backend"])
    write(
        infra.main,
        f"""
        variable "bland" {{
          sensitive = true
          default   = "x"
        }}
        resource "terraform_data" "a" {{
          input = "{planted["typed"]}"
        }}
        resource "terraform_data" "b" {{
          input = var.bland
        }}
        output "o" {{
          value     = var.bland
          sensitive = true
        }}
        """,
    )
    infra("init")
    infra("apply", "-auto-approve", f"-var=bland={planted['variable']}")
    root = {"dir": "infra", "vars": {"bland": "${{ env.BLAND }}"}}
    monkeypatch.setenv("BLAND", planted["variable"])
    monkeypatch.setenv("GIVEN", planted["input"])
    leak = {"command": ["sh", "-c", 'echo "$X $BLAND $SERVICE_TOKEN" >&2; false'], "env": {"X": "${{ inputs.key }}"}}
    steps = [tf("forget", root, resources="terraform_data.a"), tf("outputs", root), step("run", leak)]
    path = playbook(*steps, inputs={"key": {"secret": True, "default": "${{ env.GIVEN }}"}})
    spy_on(monkeypatch, Path("spy").absolute(), "terraform")

    for number, command in enumerate(
        [["plan"], ["run", "-y"], ["rollback", "--dry-run"], ["rollback", "-y", "--accept-conflict"]]
    ):
        result = migrate(*command, path, "--diff", "--report", f"out/{number}.md", "--report", f"out/{number}.json")
        write(f"out/{number}.txt", result.stdout + result.stderr + migrate("status", path).stdout)
        write(f"out/{number}.manifest", "".join(each.read_text() for each in Path().glob("*.manifest.json")))

    assert (result.returncode, "(secret) (secret) (secret)" in Path("out/1.txt").read_text()) == (0, True)
    holders = [each for each in Path().rglob("*") if each.is_file() and b"planted-" in each.read_bytes()]
    ours = [each for each in holders if each.parts[0] != "infra"]
    assert {each.parent.name for each in ours} == {"backups"}
    assert {each.stat().st_mode & 0o077 for each in ours} == {0}
    assert {each.name for each in holders if each not in ours} <= {
        "main.tf",
        "terraform.tfstate",
        "terraform.tfstate.backup",
    }


def test_move_is_undone_beside_an_older_one_and_another_object_at_the_address_blocks(infra):
    infra.create(TWO + "\nmoved {\n  from = terraform_data.old\n  to   = terraform_data.b\n}\n")
    ids, original, path = infra.ids(), code(), playbook(FORGET, MOVE)
    assert_ok(migrator.run(path))
    assert_ok(migrator.rollback(path))
    assert (infra.ids(), code(), infra.is_clean()) == (ids, original, True)

    assert_ok(migrator.run(playbook(FORGET)))
    infra.main.write_bytes(original["main.tf"])
    infra("apply", "-auto-approve")
    assert "now holds another object" in blocker(migrator.rollback(path))
