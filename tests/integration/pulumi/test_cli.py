"""Stack names as Pulumi Cloud has them, the caller's environment, and the cause of a program's failure."""

import pytest
from support import assert_ok, blocker, playbook, step, write

import migrator

PREVIEW = step("pulumi.preview", {"pulumi": {"dir": "app", "stack": "dev"}})


@pytest.mark.sweep
def test_real_preview_ignores_a_wish_for_streaming_and_passes_on_a_panic(sandbox, monkeypatch):
    write("app/Pulumi.yaml", "name: app\nruntime: python\n")
    program = write("app/__main__.py", "")
    sandbox.pulumi(program.parent, "stack", "init", "dev")
    sandbox.pulumi(program.parent, "up", "--yes", "--skip-preview")
    monkeypatch.setenv("PULUMI_ENABLE_STREAMING_JSON_PREVIEW", "true")
    assert_ok(migrator.plan(playbook(PREVIEW)))

    # One stack under two of its names is one owner.
    assert len(migrator.audit(pulumi=["app:dev", "app:organization/app/dev"]).sources) == 1

    # It ends as a Go program does.
    program.write_text("import os\nos.write(2, b'panic: no such subnet\\n')\nos._exit(2)\n")
    assert "panic: no such subnet" in blocker(migrator.plan(playbook(PREVIEW)))
