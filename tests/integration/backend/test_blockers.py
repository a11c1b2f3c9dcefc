"""One run lists every blocker of a move, before anything is written."""

import json
from pathlib import Path

import pytest
from support import assert_ok, blocker, spy_on, tree, write

import migrator

THEIRS = json.dumps({"version": 4, "lineage": "other", "serial": 9, "outputs": {"a": {"value": "planted-secret"}}})


def blocked(estate, command, path, *causes, code=3):
    """There is one blocker for each cause and no other, and nothing was written."""

    def everything():
        return tree("infra"), estate.sandbox.client("s3").list_objects_v2(Bucket="states").get("Contents")

    before, report = everything(), command(path)
    texts = ["\n".join([each.message, *each.details, each.remedy]) for each in report.blockers]
    assert [sum(cause in text for text in texts) for cause in causes] == [1] * len(causes), texts
    assert (report.exit_code, len(texts), everything()) == (code, len(causes), before), texts
    assert "planted" not in report.to_json()
    return "\n".join(texts)


def put(estate, key, body):
    estate.sandbox.client("s3").put_object(Bucket="states", Key=key, Body=body)


def test_faults_of_several_workspaces_and_of_the_code_come_together(estate):
    estate.on("local", ["default", "damaged", "taken", "unset", "filed"])
    estate.edit("default = 1", "")
    write("infra/kept/more/damaged/terraform.tfstate", "[]")
    put(estate, "env:/taken/a/b", THEIRS)
    put(estate, "a/b.tflock", json.dumps({"ID": "theirs"}))
    estate.main.rename("shared.tf")
    estate.main.symlink_to("../shared.tf")
    write("other/own.tf", "").with_name("main.tf").symlink_to("../shared.tf")
    values = str(write("one.tfvars", "release = 1"))
    files = {"default": values, "taken": values, "filed": "missing.tfvars", "unsett": values}
    path = estate.move("lock file", workspace_var_files=files)
    for command in (migrator.plan, migrator.run):
        blocked(
            estate,
            command,
            path,
            "damaged/terraform.tfstate is damaged",
            "s3://states/env:/taken/a/b is not empty",
            "s3://states/a/b is locked",
            "Did you mean unset?",
            "there is no file missing.tfvars",
            "terraform plan failed in infra (workspace unset)",
            "is a link to a file that also serves other",
        )


def test_missing_variable_blocks_before_the_copy_and_a_run_that_has_it_plans_once(estate, monkeypatch, tmp_path):
    estate.on("local")
    before = estate.states()
    estate.edit("default = 1", "")
    text = blocked(estate, migrator.run, estate.move("lock file"), "infra (workspaces default, prod)")
    assert "use `workspace_var_files`" in text

    files = {"default": str(write("a.tfvars", "release = 1")), "prod": str(write("b.tfvars.json", '{"release": 1}'))}
    log = spy_on(monkeypatch, tmp_path / "spy", "terraform")
    assert_ok(migrator.run(estate.move("lock file", workspace_var_files=files)))

    assert [each.split()[1] for each in log()] == ["init", "plan", "plan", "init"]
    estate.flags = ["-var-file=../a.tfvars"]
    assert estate.states() == before


def test_setting_that_terraform_refuses_blocks_before_the_copy_and_names_the_playbook(estate):
    estate.on("local", ["default"])
    to = {"type": "s3", "config": estate.backends["lock file"]["config"] | {"colour": "red"}}
    for command in (migrator.plan, migrator.run):
        text = blocked(estate, command, estate.move(to), '"colour" is not expected')
        assert ("under `to`" in text, ".tf" in text) == (True, False)


@pytest.mark.sweep
def test_old_place_is_checked_though_the_new_one_cannot_be(estate):
    estate.on("local")
    write("infra/kept/more/prod/terraform.tfstate", "[]")
    misspelt = {"type": "s3", "config": {"bucket": "states", "key": "a", "encrypted": True, "regionn": "us-east-1"}}
    blocked(estate, migrator.run, estate.move(misspelt), "mean encrypt?", "mean region?", "is damaged")
    absent = {"type": "s3", "config": {"bucket": "absent", "key": "a"}}
    estate.edit("default = 1", "")
    blocked(estate, migrator.plan, estate.move(absent), "no bucket absent", "is damaged", "No value for required")
    source = {"from": {"type": "s3", "config": {"bucket": "lost", "key": "a"}}}
    blocked(estate, migrator.run, estate.move(absent, **source), "no bucket absent", "no bucket lost")


@pytest.mark.sweep
def test_locks_alone_are_listed_together_and_keep_their_exit_code(estate):
    estate.on("lock file")
    for key, name in (("a/b", "first"), ("env:/prod/a/b", "second")):
        put(estate, f"{key}.tflock", json.dumps({"ID": name}))
    path = estate.move("local")
    text = blocked(estate, migrator.run, path, "each of 2 states is locked", code=5)
    assert "s3://states/env:/prod/a/b\n  ID: second" in text
    for workspace, name in (("default", "first"), ("prod", "second")):
        estate("workspace", "select", workspace)
        estate("force-unlock", "-force", name)
    assert_ok(migrator.run(path))


@pytest.mark.sweep
@pytest.mark.parametrize("source", ["environment", "vars", "automatic file", "override"])
def test_variable_that_is_set_in_any_way_costs_no_plan(estate, monkeypatch, tmp_path, source):
    estate.on("local", ["default"])
    estate.edit("default = 1", "type = number")
    root = {"dir": "infra"}
    if source == "environment":
        root["env"] = {"TF_VAR_release": "1"}
    elif source == "vars":
        root["vars"] = {"release": 1}
    elif source == "automatic file":
        write("infra/a.auto.tfvars", "release = 1")
    else:
        write("infra/override.tf.json", '{"variable": {"release": {"default": 1}}}')
    log = spy_on(monkeypatch, tmp_path / "spy", "terraform")
    assert_ok(migrator.run(estate.move("lock file", root)))
    assert log().count("terraform plan") == 1


@pytest.mark.sweep
def test_destination_that_is_changed_after_a_copy_is_judged_afresh(estate):
    estate.on("local", ["default"])
    estate.edit("var.release]", 'file("missing")]')
    assert "terraform plan failed" in blocker(migrator.run(estate.move("lock file")))
    assert estate.sandbox.client("s3").get_object(Bucket="states", Key="a/b")["Body"].read() == (
        Path("infra/kept/state.json").read_bytes()
    )
    put(estate, "c", b"another team's encrypted state")
    assert "s3://states/c is not empty" in blocker(migrator.run(estate.move("DynamoDB")))
