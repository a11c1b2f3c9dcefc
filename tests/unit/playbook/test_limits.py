"""Past a limit the answer is exit code 2, with little work and little memory."""

from pathlib import Path

import pytest
from ruamel.yaml.parser import Parser
from support import write

import migrator
from migrator._playbook import limits
from migrator._playbook.source import parse_yaml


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
    monkeypatch.setattr(limits, "MOST_VALUES", values)
    assert parse_yaml(text, "p", Path())
    monkeypatch.setattr(limits, "MOST_VALUES", values - 1)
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
