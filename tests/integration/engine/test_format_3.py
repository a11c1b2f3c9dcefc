"""The sample of checkpoint format 3 is a run that was killed in its last step. It is never regenerated."""

import shutil
from pathlib import Path

import pytest
from support import SAMPLES, assert_ok, statuses

import migrator
from migrator._report.json import read_report

SAMPLE = SAMPLES / "v3"


@pytest.fixture(autouse=True)
def _killed_run():
    shutil.copytree(SAMPLE, ".migrator/sample/default")
    for name in ("playbook.yaml", "own.py"):
        shutil.copy(SAMPLE / name, name)
    Path("ready").touch()


def test_checkpoint_in_parts_opens_resumes_and_rolls_back():
    status = migrator.status("playbook.yaml")
    assert status.status == "interrupted"
    assert statuses(status) == {"first": "done", "probe": "unchecked", "never": "skipped", "last": "running"}
    assert assert_ok(migrator.run("playbook.yaml")).unchecked == []
    assert_ok(migrator.rollback("playbook.yaml"))
    assert Path("log").read_text().splitlines() == ["7", "last undone", "first undone"]


def test_its_report_is_read_back():
    assert "1 check could not be made" in read_report(SAMPLE / "report.json").to_markdown()
