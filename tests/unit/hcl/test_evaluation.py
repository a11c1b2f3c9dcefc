"""What the code alone says of a value."""

import pytest
from hcl_evaluation_data import scope, value

from migrator._hcl.evaluation import UNKNOWN, sources_of


@pytest.mark.parametrize(
    ("expression", "call", "expected"),
    [
        ("var.yes && !var.no ? 1 : 0", "", 1),
        ("a.b.c && var.no ? 1 : 0", "", 0),
        ("a.b.c && var.yes ? 1 : 0", "", UNKNOWN),
        ("var.given", "given = var.of_the_root", UNKNOWN),
        ("var.required", "", UNKNOWN),
        ("var.strict", "strict = null", 7),
        ("length(var.list) == 0", 'list = ["a"]', False),
        ("{ for k, v in a.b : k => v if var.no && v.create }", "", {}),
        ("try(var.given.lacking, /* why */ 3)", "given = { a = 1 }", 3),
        ("try(var.given.lacking, 3)", "given = local.elsewhere", UNKNOWN),
        ("merge(a.b, { c = 2 }).c", "", 2),
        ("merge({ c = 2 }, a.b).c", "", UNKNOWN),
        ("merge({ n = 1 }, a.b ? { n = 5 } : {}).n", "", UNKNOWN),
        ("merge(var.list...)", "", UNKNOWN),
        ("lookup(1)", "", UNKNOWN),
        ('"a${var.given}"', "", UNKNOWN),
        ("var.list[*].id", "", UNKNOWN),
        ("local.again", "", UNKNOWN),
    ],
)
def test_value(expression, call, expected):
    assert value(expression, call) == expected


@pytest.mark.parametrize(("key", "expected"), [("a", 5), ("b", UNKNOWN)])
def test_instance_gets_its_own_entry_of_a_map_that_is_not_known(key, expected):
    wrapped = '{ for key, value in var.all : key => merge(value, try({ "a" = { n = 5 } }[key], {})) }'
    assert value("var.given", f"for_each = var.on ? {wrapped} : {{}}\ngiven = each.value.n", key) == expected


def test_sources_are_followed_through_locals():
    module = scope(
        'locals {\n a = !var.no && x.y[0].z\n}\noutput "o" {\n value = "${local.a}${data.d.e.f}"\n}\n'
    ).module
    assert sources_of(module, module.blocks("output")[0], "value") == {"local.a", "var.no", "x.y", "data.d.e"}
