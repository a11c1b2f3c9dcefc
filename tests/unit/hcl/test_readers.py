"""References, literals and the expressions that we write ourselves are read from the syntax tree."""

from pathlib import Path

import pytest

from migrator._hcl.gathered_local import attributes_read
from migrator._hcl.keyed import keyed, parse_keyed
from migrator._hcl.literals import literal_settings
from migrator._hcl.module import Module
from migrator._hcl.split import selection
from migrator._hcl.values import plain_string


def module(expression):
    code = f'resource "t" "n" {{\n  for_each = {expression}\n}}\n'
    return Module(Path("infra"), "infra", {Path("infra/main.tf"): code.encode()})


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1 + a.b.0.id", ("0", "", "id")),
        ("a.b.*.id", ("", "*", "id")),
        ('a.b[ /* why */ "k" ] /* and */ .id', ('"k"', "", "id")),
        ('a.b[c["]"]].id', ("", 'c["]"]', "id")),
        ("a.b[c[d[e[f[0]]]]].id", ("", "c[d[e[f[0]]]]", "id")),
    ],
)
def test_parts_of_a_reference(expression, expected):
    (found,) = module(expression).references("a.b")
    assert (found.key, found.selector, found.attribute) == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("keys(a.b)", set()),
        ("values(a.b)[*].id", {"id"}),
        ("values(a.b)[0]", None),
        ('{ for v in values(a.b) : v.id => "v ${v.arn}" }', {"id", "arn"}),
        ("[for k, v in a.b : f(v)]", None),
        ("[for v in f(a.b) : v.id]", None),
    ],
)
def test_attributes_read_through_a_whole_block(expression, expected):
    code = module(expression)
    assert attributes_read(code, code.references("a.b")[0], ['"k"']) == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [('" a\\n$${b} "', " a\n${b} "), ('"$$${b}"', "$${b}"), ('"${b}"', None), ('"a" == "b"', None), ('"a', None)],
)
def test_plain_string(expression, expected):
    assert plain_string(expression) == expected


def test_literals():
    block = module('{ a = [-1, 1.5, true, null], "b" = <<-E\n  text\n  E\n}').blocks("resource")[0]
    assert literal_settings(block) == {"for_each": {"a": [-1, 1.5, True, None], "b": "text\n"}}


def test_only_a_map_of_plain_values_is_keyed():
    values = {"dev": "a]", "prod": -2}
    assert parse_keyed(keyed(values, "var.env")) == (values, "var.env")
    others = ['{ "a" = b }[var.env]', '{ "a" = 1 }[local.env]', '{ "a" = 1 }[var.env].b', "{}[var.env]", "{"]
    assert not any(map(parse_keyed, others))


@pytest.mark.parametrize("condition", ["value", "!contains([b], key)", 'contains(["a"], value)', 'b && f(["a"], key)'])
def test_filter_that_a_user_wrote_is_no_selection(condition):
    assert not selection(module(f"{{ for key, value in a : key => value if {condition} }}").blocks("resource")[0])
