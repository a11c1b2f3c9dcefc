"""What the code alone says of a value."""

import json
import random
import subprocess
from pathlib import Path

import pytest

from migrator._hcl.evaluation import UNKNOWN, Scope, sources_of
from migrator._hcl.tree import Tree

TOP = Path("/code")
VARIABLES = """
variable "yes" { default = true }
variable "no" { default = false }
variable "list" { default = [] }
variable "given" { default = 1 }
variable "required" {}
variable "strict" {
  default  = 7
  nullable = false
}
"""


def scope(module, call="", key=None):
    code = {TOP: f'module "m" {{\n source = "./m"\n{call}\n}}\n', TOP / "m": VARIABLES + module}
    return Scope(Tree(TOP, TOP, lambda folder: {folder / "main.tf": code[folder].encode()}), [("m", key)])


def value(expression, call="", key=None):
    inside = scope(f"locals {{\n x = {expression}\n again = local.x\n}}\n", call, key)
    return inside.argument(inside.module.blocks("locals"), "again")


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


def condition(rng, depth):
    if not depth:
        return rng.choice(
            ["var.yes", "var.no", "true", "length(var.list) == 0", "var.given + 1 > 2", "[true, false][1]"]
        )
    a, b, c = (condition(rng, rng.randrange(depth)) for _ in range(3))
    forms = [f"{a} && {b}", f"{a} || {b}", f"!({a})", f"!var.no && {a}", f"({a}) != ({b})", f"{a} ? {b} : {c}"]
    return rng.choice(
        [*forms, f"try({{ a = {a} }}.b, {b})", f"contains([{a}], {b})", f'lookup({{ k = {a} }}, "k", {b})']
    )


def test_conditions_come_out_as_terraform_works_them_out(sandbox):
    rng = random.Random(14)
    expressions = [condition(rng, 4) for _ in range(300)]
    Path("main.tf").write_text(VARIABLES + "locals {\n all = [\n" + ",\n".join(expressions) + "\n]\n}\n")
    command = ["terraform", "console", "-var=required=1"]
    printed = subprocess.run(command, input="jsonencode(local.all)", capture_output=True, text=True, check=True).stdout
    assert [*map(value, expressions)] == json.loads(json.loads(printed))
