"""Import, forget, move and the gate, on the real Terraform."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from support import assert_ok, blocker, playbook, shell, spy_on_terraform, statuses, step, tf, tree, wait_until, write

import migrator

TWO = """
    resource "terraform_data" "a" {
      input = "first"
    }

    # b stays
    resource "terraform_data" "b" {
      input      = "second"
      depends_on = [terraform_data.a]
    }
"""


def test_edit_steps_of_a_stage_share_one_plan_and_one_apply(infra, monkeypatch, tmp_path_factory):
    infra.create(TWO)
    before, state = infra.ids(), Path("infra/terraform.tfstate").read_bytes()
    infra.add('resource "terraform_data" "c" {}')
    path = playbook(
        tf("import", resources={"terraform_data.c": 'id "${x}" %{y}'}),
        tf("move", resources={"terraform_data.b": "terraform_data.renamed"}),
        tf("forget", resources=["terraform_data.a"]),
    )
    files = tree()
    rehearsal = assert_ok(migrator.plan(path))
    assert tree() == files
    commands = spy_on_terraform(monkeypatch, tmp_path_factory.mktemp("spy"))

    report = assert_ok(migrator.run(path))

    assert commands() == ["plan", "apply"]
    assert infra.ids() == {"renamed": before["b"], "c": 'id "${x}" %{y}'}
    assert infra.is_clean()
    assert (report.verdict, report.steps[-1].changes) == ("state", rehearsal.steps[-1].changes)
    assert "# b stays" in infra.main.read_text()
    (backup,) = Path(".migrator").rglob("*.tfstate")
    assert (backup.read_bytes(), backup.stat().st_mode & 0o777) == (state, 0o600)
    undo = json.loads(next(Path(".migrator").rglob("checkpoint.json")).read_text())["steps"]["terraform-forget.apply"][
        "undo"
    ]
    assert {"action": "forget", "address": "terraform_data.a", "source": ""} in undo["changes"]
    assert undo["backups"] == [f"backups/{backup.name}"]


def test_state_is_written_before_the_next_step_of_another_kind(infra):
    infra.create(TWO)
    assert_ok(
        migrator.run(playbook(tf("forget", resources="terraform_data.b"), shell("cp infra/terraform.tfstate seen")))
    )
    assert [each["name"] for each in json.loads(Path("seen").read_text())["resources"]] == ["a"]


def test_prepared_stage_applies_though_other_steps_stand_between_its_edits(infra):
    infra.create(TWO)
    path = playbook(
        tf("forget", resources="terraform_data.b"),
        shell("touch ran"),
        tf("forget", resources="terraform_data.a"),
        step("pause", {"message": "later"}),
        tf("import", resources={"terraform_data.c": "x"}),
    )
    assert assert_ok(migrator.prepare(path)).verdict == "files"
    assert (infra.main.read_text().count("removed {"), len(infra.ids()), Path("ran").exists()) == (2, 2, False)
    assert migrator.run(path).exit_code == 4
    assert infra.ids() == {}


def test_import_that_would_also_update_is_blocked(infra):
    infra.create(TWO)
    infra.add('resource "terraform_data" "c" {\n  input = "differs"\n}')
    for root in ("infra", {"dir": "infra", "unrelated": "leave"}):
        report = migrator.run(playbook(tf("import", root, resources={"terraform_data.c": "x"})))
        assert (report.exit_code, report.blockers[0].details) == (3, ["update   terraform_data.c  (input)"])
    assert "c" not in infra.ids()


def test_apply_makes_only_what_it_expects(infra):
    infra.create(TWO)
    infra.edit('"second"', '"changed"')
    infra.add('resource "terraform_data" "new" {\n  count = 2\n}\noutput "b" {\n  value = 1\n}')
    creates = {"address": "terraform_data.n*", "action": "create"}
    updates = {"address": "terraform_data.b", "action": "update"}
    for expect in (
        [creates],
        [creates, updates | {"attributes": ["triggers_replace"]}],
        [creates, updates | {"action": "replace"}],
    ):
        report = migrator.run(playbook(tf("apply", expect=expect)))
        assert (report.exit_code, report.blockers[0].details) == (3, ["update   terraform_data.b  (input)"])
    assert len(infra.ids()) == 2

    report = assert_ok(migrator.run(playbook(tf("apply", expect=[creates, updates | {"attributes": ["input"]}]))))

    assert (report.verdict, len(infra.ids()), infra.is_clean()) == ("infrastructure", 4, True)


def test_output_may_change_only_with_the_resource_that_it_follows(infra):
    infra.create(
        TWO
        + "locals {\n b = terraform_data.b.output\n}\n"
        + 'output "b" {\n value = local.b\n}\noutput "fixed" {\n value = 1\n}'
    )
    infra.edit('"second"', '"changed"')
    infra.edit("value = 1", "value = 2")
    path = playbook(tf("apply", expect=[{"address": "terraform_data.b", "action": "update"}]))
    assert migrator.run(path).blockers[0].details == ["update   output.fixed"]
    infra.edit("value = 2", "value = 1")
    assert_ok(migrator.run(path))


def test_unrelated_changes_are_left_as_they_were(infra):
    infra.create(TWO + 'resource "terraform_data" "other" {\n input = 1\n}\noutput "fixed" {\n value = 1\n}')
    infra.edit("= 1", "= 2")
    pending = [line for line in infra("plan").stdout.splitlines() if "->" in line]

    report = assert_ok(
        migrator.run(
            playbook(
                tf("move", {"dir": "infra", "unrelated": "leave"}, resources={"terraform_data.b": "terraform_data.c"})
            )
        )
    )

    assert set(infra.ids()) == {"a", "c", "other"}
    assert [line for line in infra("plan").stdout.splitlines() if "->" in line] == pending
    assert "update output.fixed, update terraform_data.other" in report.warnings[0]


def test_change_that_a_target_drags_in_cannot_be_left(infra):
    infra.create(TWO)
    infra.edit('"first"', '"changed"')
    report = migrator.run(
        playbook(tf("move", {"dir": "infra", "unrelated": "leave"}, resources={"terraform_data.b": "terraform_data.c"}))
    )
    assert "update   terraform_data.a  (input)" in blocker(report)
    assert set(infra.ids()) == {"a", "b"}


def test_dry_run_defers_what_follows_a_live_change(infra):
    infra.create(TWO)
    infra.add(
        'resource "terraform_data" "new" {\n provisioner "local-exec" {\n command = "touch '
        + str(Path("made").absolute())
        + '"\n }\n}'
    )
    infra.add('output "id" {\n value = terraform_data.new.id\n}')
    infra.add('output "hidden" {\n value = "planted-output"\n sensitive = true\n}')
    path = playbook(
        tf("apply", expect=[{"address": "terraform_data.new", "action": "create"}]),
        tf("outputs") | {"id": "read"},
        shell('echo "$ID" > id', {"env": {"ID": "${{ steps.read.outputs.id }}"}}),
        tf("move", resources={"terraform_data.new": "terraform_data.old"}),
        tf("clean"),
    )
    rehearsal = assert_ok(migrator.plan(path))
    assert list(statuses(rehearsal).values()) == ["planned", "deferred", "deferred", "deferred", "deferred"]
    assert (rehearsal.verdict, Path("made").exists()) == ("infrastructure", False)

    assert_ok(migrator.run(path))

    assert Path("id").read_text().strip() == infra.ids()["old"]
    assert "planted-output" not in next(Path(".migrator").rglob("checkpoint.json")).read_text()


def test_move_to_an_instance_and_into_a_module(infra):
    infra.create(TWO)
    before = infra.ids()
    write("modules/b/main.tf", 'resource "terraform_data" "this" {\n input = "second"\n}\n')
    write(
        infra.main,
        'resource "terraform_data" "a" {\n count = 1\n input = "first"\n}\nmodule "b" {\n source = "../modules/b"\n}\n',
    )
    infra("init")
    path = playbook(
        tf(
            "move",
            resources={"terraform_data.a": "terraform_data.a[0]", "terraform_data.b": "module.b.terraform_data.this"},
        )
    )
    assert_ok(migrator.plan(path))
    assert_ok(migrator.run(path))
    assert infra.ids() == {"a.0": before["a"], "module.b.this": before["b"]}
    assert assert_ok(migrator.run(path, store="fresh")).verdict == "nothing"


def test_forget_keeps_what_referred_to_the_resource_clean(infra):
    infra.create(
        TWO.replace('"second"', '"of-${terraform_data.a.id}"') + 'output "a" {\n value = terraform_data.a.id\n}'
    )
    before = infra.ids()
    report = assert_ok(migrator.run(playbook(tf("forget", resources="terraform_data.a"))))
    assert (infra.ids(), infra.is_clean()) == ({"b": before["b"]}, True)
    assert f'"of-{before["a"]}"' in infra.main.read_text()
    assert "will not follow later changes" in report.warnings[0]


@pytest.mark.parametrize(
    ("extra", "steps", "cause"),
    [
        (
            'output "o" {\n value = terraform_data.a.output\n}',
            [tf("forget", resources="terraform_data.a")],
            "infra/main.tf:11: output.o refers",
        ),
        ("", [tf("forget", resources="terraform_data.aa")], "Did you mean terraform_data.a?"),
        ("", [tf("import", resources={"terraform_data.z": "x"})], "Write the resource's block first"),
        ("", [tf("import", resources={"terraform_data.a": "x"})], "with another id"),
        (
            "",
            [tf("move", resources={"terraform_data.a": "terraform_data.b"})],
            "both terraform_data.a and terraform_data.b",
        ),
    ],
)
def test_edit_that_cannot_be_made_safely_writes_nothing(infra, extra, steps, cause):
    infra.create(TWO + extra)
    files = tree("infra")
    report = migrator.run(playbook(*steps))
    assert (report.exit_code, cause in blocker(report), tree("infra")) == (3, True, files)


def test_removed_block_that_would_destroy_is_refused(infra):
    infra.create('resource "terraform_data" "a" {}')
    write(infra.main, "removed {\n from = terraform_data.a\n}\n")
    assert "would destroy terraform_data.a" in blocker(
        migrator.run(playbook(tf("forget", resources="terraform_data.a")))
    )


def test_locked_state_exits_5_and_names_the_holder(infra):
    infra.create(TWO)
    holder = subprocess.Popen(["terraform", "destroy"], cwd="infra", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    try:
        wait_until(Path("infra/.terraform.tfstate.lock.info").exists)
        report = migrator.run(playbook(tf("forget", resources="terraform_data.b")))
    finally:
        holder.communicate(b"no\n")
    assert (report.exit_code, "Operation: OperationTypeApply" in blocker(report)) == (5, True)
    assert len(infra.ids()) == 2
    assert_ok(migrator.run("playbook.yaml"))
    assert len(infra.ids()) == 1


def test_callers_terraform_variables_cannot_get_past_the_gate(infra, monkeypatch):
    infra.create(TWO)
    monkeypatch.setenv("TF_CLI_ARGS_plan", "-destroy")
    monkeypatch.setenv("TF_LOG", "trace")
    monkeypatch.setenv("TF_LOG_PATH", str(Path("log").absolute()))
    assert_ok(migrator.run(playbook(tf("forget", resources="terraform_data.b"))))
    assert (list(infra.ids()), Path("log").exists()) == (["a"], False)


@pytest.mark.parametrize("backend", ["", 'backend "local" {\n path = "../states/a.tfstate"\n}', 'backend "s3" {}'])
@pytest.mark.parametrize("workspace", ["default", "prod"])
def test_uninitialised_root_stays_uninitialised(infra, sandbox, backend, workspace):
    sandbox.client("s3").create_bucket(Bucket="states")
    settings = {"bucket": "states", "key": "a", "use_lockfile": True} if "s3" in backend else {}
    flags = [f"-backend-config={name}={str(value).lower()}" for name, value in settings.items()]
    write("common/note.txt", "read through ../")
    write("prod.tfvars", 'first = "x"')
    write(
        infra.main,
        f"terraform {{\n{backend}\n}}\nvariable first {{}}\nvariable second {{}}\n"
        + TWO.replace(
            '"first"', '[var.first, var.second, terraform.workspace, file("${path.module}/../common/note.txt")]'
        ),
    )
    infra("init", *flags)
    infra("workspace", "select", "-or-create", workspace)
    infra("apply", "-auto-approve", "-var-file=../prod.tfvars", "-var=second=y")
    shutil.rmtree("infra/.terraform", ignore_errors=True)
    root = {
        "dir": "infra",
        "workspace": workspace,
        "var_files": ["prod.tfvars"],
        "vars": {"second": "y"},
        "backend_config": settings,
    }
    path = playbook(tf("forget", root, resources="terraform_data.b"), tf("clean", root))
    files, start = tree(), len(sandbox.requests())

    assert assert_ok(migrator.plan(path)).verdict == "state"
    assert "has no workspace prd" in blocker(
        migrator.plan(migrator.Playbook("typo", [migrator.TerraformOutputs(terraform=root | {"workspace": "prd"})]))
    )

    assert (tree(), [each for each in sandbox.requests()[start:] if each.writes]) == (files, [])
    assert_ok(migrator.run(path))
    assert not Path("infra/.terraform").exists()
    infra("init", "-force-copy", *flags)
    infra("workspace", "select", workspace)
    assert list(infra.ids()) == ["a"]
