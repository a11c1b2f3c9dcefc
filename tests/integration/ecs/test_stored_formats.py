"""What a release stored still opens. The samples were written by that release, and are never regenerated."""

import json
import shutil
from pathlib import Path

from support import SAMPLES, assert_ok, write

import migrator
from migrator._engine.checkpoint import parse_checkpoint

VERSION_1 = SAMPLES / "v1"
SECOND = VERSION_1.with_name("v2")


def keys_of(value):
    if isinstance(value, dict):
        return {f"{key}.{inner}" for key, item in value.items() for inner in keys_of(item) | {""}}
    return {key for item in value for key in keys_of(item)} if isinstance(value, list) else set()


def test_run_resumes_from_a_version_1_checkpoint_and_reports_all_that_version_1_did(sketch):
    for name in ("playbook.yaml", "sample.manifest.json"):
        shutil.copy(VERSION_1 / name, name)
    write(".migrator/sample/default/checkpoint.json", (VERSION_1 / "checkpoint.json").read_text())

    paused = migrator.run("playbook.yaml")

    assert paused.blockers[0].step == "waiting"
    assert keys_of(json.loads((VERSION_1 / "report.json").read_text())) <= keys_of(json.loads(paused.to_json()))
    migrator.skip("playbook.yaml", reason="go on")
    assert_ok(migrator.run("playbook.yaml"))
    assert Path("log").read_text() == "7\n"


def test_version_1_manifest_names_a_service_that_has_left_the_state(sketch):
    shutil.copy(VERSION_1 / "sample.manifest.json", ".")
    write("infra/terraform.tfstate", json.dumps(sketch | {"resources": []}))
    survey = migrator.EcsSurvey(
        terraform="infra", service="aws_ecs_service.orders", ecspresso="d", method="whole-service"
    )
    report = assert_ok(migrator.plan(migrator.Playbook("sample", [migrator.Use(survey, id="survey")])))
    assert "ECS runs revision orders:1" in report.steps[0].notes[0]


def test_version_1_checkpoint_is_stored_as_the_current_version_with_all_that_it_held(sketch):
    shutil.copy(VERSION_1 / "playbook.yaml", ".")
    stored = write(".migrator/sample/default/checkpoint.json", (VERSION_1 / "checkpoint.json").read_text())
    before = parse_checkpoint(stored.read_bytes(), "")
    migrator.skip("playbook.yaml", reason="go on")
    after = parse_checkpoint(stored.read_bytes(), "")
    assert (before.format_version, json.loads(stored.read_text())["format_version"]) == (1, 3)
    assert [key for key, record in before.steps.items() if after.steps[key] != record] == ["waiting"]


def test_rollback_resumes_from_a_version_2_checkpoint_and_reports_all_that_it_did():
    shutil.copy(SECOND / "playbook.yaml", ".")
    write(".migrator/sample/default/checkpoint.json", (SECOND / "checkpoint.json").read_text())
    assert [each.action for each in migrator.status("playbook.yaml").history] == [
        "ran",
        "ended",
        "skipped",
        "ran",
        "ended",
        "undid",
        "ended",
    ]

    failed = migrator.rollback("playbook.yaml")

    assert keys_of(json.loads((SECOND / "report.json").read_text())) <= keys_of(json.loads(failed.to_json()))
    Path("ready").touch()
    assert_ok(migrator.rollback("playbook.yaml"))
    assert Path("log").read_text() == "first undone\n"
