"""Stack names as Pulumi Cloud has them, the caller's environment, and the cause of a program's failure."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from migrator._owners.pulumi.cli import Pulumi
from migrator._owners.pulumi.diagnostics import explain


@pytest.mark.parametrize(
    ("stack", "busy", "is_locked"),
    [
        ("acme/app/prod", "acme/prod", True),
        ("acme/prod", "acme/prod", True),
        ("me/app/prod", "prod", True),
        ("prod", "prod", True),
        ("prod", "acme/prod", False),
        ("acme/app/prod", "prod", False),
        ("acme/prod", "other/prod", False),
    ],
)
def test_update_in_pulumi_cloud_is_seen_for_that_stack_alone(stack, busy, is_locked, monkeypatch):
    listed = [SimpleNamespace(name=n, update_in_progress=n == busy) for n in ("prod", "acme/prod", "other/prod")]
    api = SimpleNamespace(workspace=SimpleNamespace(list_stacks=lambda: listed))
    monkeypatch.setattr(Pulumi, "_api", lambda *_: api)
    assert Pulumi(None, "", "", {}, Path(), stack, print).is_being_updated() is is_locked


@pytest.mark.parametrize(
    ("printed", "cause"),
    [
        ("# app\n./main.go:12:2: undefined: group\n", "./main.go:12:2: undefined: group"),
        ("planted\npanic: index out of range\n\ngoroutine 1 [running]:\nmain.main()\n", "panic: index out of range"),
        ("planted\n2026/01/02 03:04:05 no subnet\n", "2026/01/02 03:04:05 no subnet"),
        ("go: downloading a v1\ngo: updates to go.mod needed\n", "go: updates to go.mod needed"),
    ],
)
def test_failure_of_a_go_program_names_its_cause_and_no_other_output(printed, cause):
    error = "error: an unhandled error occurred: program exited with non-zero exit code: 2"
    diagnostics = [{"severity": "info#err", "message": line} for line in printed.splitlines(keepends=True)]
    digest = json.dumps({"diagnostics": [*diagnostics, {"severity": "error", "message": error}]})
    finished = SimpleNamespace(code=255, output=lambda: digest, errors=lambda: "")
    assert explain(finished, "preview", "app/dev").details == [cause, error]
