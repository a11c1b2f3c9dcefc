"""Past a limit the answer is exit code 2, with little work and little memory."""

import json
import resource

from support import assert_ok, blocker, migrate, playbook, shell, write

import migrator
from migrator import _json_limits


def refusal(*arguments):
    result = migrate(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (500 << 20,) * 2))
    assert result.returncode == 2, result
    return result.stderr


def test_long_string_under_aliases_is_refused():
    lines = [f"- &a0 {'x' * 500_000}", *(f"- &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(5))]
    expected = "".join(f"      {line}\n" for line in lines)
    write("p.yaml", "name: a\nsteps:\n- uses: assert.equal\n  with:\n    actual: 1\n    expected:\n" + expected)
    assert "p.yaml:9:29: with its aliases expanded, this has over 20 million characters" in refusal("plan", "p.yaml")


def sparse(path):
    with write(path, "").open("wb") as file:
        file.truncate(2 << 30)


def test_report_past_a_limit_is_refused():
    sparse("huge.json")
    assert "the report huge.json is over the limit of 50 MB" in refusal("comment", "huge.json")
    write("crowded.json", "[" + "[]," * 10_000_000 + "[]]")
    assert "1000000 values" in refusal("plan", playbook(shell("true")), "--reviewed", "crowded.json")


def test_report_within_the_limits_is_refused_at_its_first_fault():
    report = {"format_version": 1, "playbook": "a", "environment": None, "mode": "plan", "status": "planned"}
    write("r.json", json.dumps(report | {"steps": [{}] * 490_000}))
    assert "steps.0.id: Field required" in refusal("comment", "r.json")


def test_checkpoint_and_manifest_past_a_limit_are_refused():
    path = playbook(shell("true"))
    write("test.manifest.json", "[" + "1," * 1_000_001 + "1]")
    assert "test.manifest.json is over the limit" in refusal("plan", path)
    sparse(".migrator/test/default/checkpoint.json")
    assert "default is over the limit of 50 MB" in refusal("status", path)


def test_checkpoint_that_could_not_be_read_again_is_not_written(monkeypatch):
    monkeypatch.setattr(_json_limits, "_MOST_BYTES", 5000)
    report = migrator.run(playbook(shell("seq 3000", {"capture": "text", "repeatable": True})))
    assert "would be over the limit" in blocker(report)
    assert_ok(migrator.run(playbook(shell("seq 3000 > file", {"repeatable": True}))))
