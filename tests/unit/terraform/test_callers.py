"""Who calls a module, and whether a copy of it is the same module."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from migrator._owners.terraform.editor.callers import sources_in, why_not_copied


@pytest.mark.parametrize(
    ("code", "source"),
    [
        ('module "m" {\r\n  source = "../m" # old\r\n}\r\n', "../m"),
        ('module "m" { source = "../m" }', "../m"),
        ('{"module": {"m": {"source": "../m", "name": "x"}}}', "../m"),
        ('terraform {\n  source = "${get_repo_root("x")}/m"\n}\n', '${get_repo_root("x")}/m'),
        ('generate "g" {\n  contents = <<E\nmodule "m" {\n  source = "../m"\n}\nE\n}\n', "../m"),
        ('module "m" {\n  source = "../m"\n  broken = = {\n', "../m"),
    ],
)
def test_source_is_found_in_any_syntax(code, source):
    assert source in sources_in(code)


@pytest.mark.parametrize(
    ("name", "code", "is_copied"),
    [
        ("a.tf", 'locals { a = file("${path.module}/x") }', True),
        ("a.tf", 'locals { a = jsondecode(templatefile(\n  "${path.module}/x", {})) }', True),
        ("a.tf.json", r'{"locals": {"a": "${file(\"${path.module}/x\")}"}}', True),
        ("a.tf", 'locals { a = fileset("${path.module}/x", "*") }', False),
        ("a.tf", 'locals { a = templatefile("x", { a = "${path.module}/x" }) }', False),
        ("a.tf", "locals { a = path.module }", False),
    ],
)
def test_own_path_may_only_name_a_file_to_read(name, code, is_copied):
    files = SimpleNamespace(read=lambda _: code.encode())
    assert (not why_not_copied([Path(name)], files, str)) == is_copied
