"""Past a limit the answer is exit code 2, with little work and little memory."""

import json
import resource
from pathlib import Path

import pytest
from ruamel.yaml.parser import Parser
from support import assert_ok, blocker, migrate, playbook, shell, write

import migrator
from migrator import _json_limits
from migrator._playbook import limits
from migrator._playbook.source import parse_yaml


def refusal(*arguments):
    result = migrate(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (500 << 20,) * 2))
    assert result.returncode == 2, result
    return result.stderr


def test_long_string_under_aliases_is_refused():
    lines = [f"- &a0 {'x' * 500_000}", *(f"- &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(5))]
    expected = "".join(f"      {line}\n" for line in lines)
    write("p.yaml", "name: a\nsteps:\n- uses: assert.equal\n  with:\n    actual: 1\n    expected:\n" + expected)
    assert "p.yaml:9:29: with its aliases expanded, this has over 20 million characters" in refusal("plan", "p.yaml")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("b:\t1\n\t\na: [" + "1," * 990_000 + "]", "200000 values"),
        ("steps:\n" + "- uses: run\n" * 50_000, "5000 steps"),
    ],
    ids=["values", "steps"],
)
def test_long_list_is_refused_before_the_slow_parser_has_seen_it(text, words, monkeypatch):
    monkeypatch.setattr(Parser, "get_event", lambda _: pytest.fail("it was parsed"))
    with pytest.raises(migrator.PlaybookError, match=words):
        migrator.validate(write("p.yaml", text))


@pytest.mark.parametrize(
    ("text", "values"),
    [("[1, 2]", 3), ("{a: 1, b: [2]}", 4), ("{a: &x [1, {b: 2}], c: *x, d: [*x, &x 1, *x]}", 16)],
)
def test_values_are_counted_as_they_are_built(text, values, monkeypatch):
    monkeypatch.setattr(limits, "_MOST_VALUES", values)
    assert parse_yaml(text, "p", Path())
    monkeypatch.setattr(limits, "_MOST_VALUES", values - 1)
    with pytest.raises(migrator.PlaybookError, match="values"):
        parse_yaml(text, "p", Path())


@pytest.mark.parametrize(
    "text",
    ["&a [*a]", "[" * 100_000, "a: &a " + "[" * 30 + "]" * 30 + "\nb: " + "[" * 30 + "*a" + "]" * 30],
    ids=["loop", "brackets", "alias"],
)
def test_depth_counts_what_aliases_stand_for(text):
    with pytest.raises(migrator.PlaybookError, match="50 levels"):
        parse_yaml(text, "p", Path())


def test_long_text_that_only_yaml_1_2_allows_is_still_read():
    assert parse_yaml("a: &a.b 1\nb: *a.b\n" + "#" * 60_000, "p", Path()) == {"a": 1, "b": 1}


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
