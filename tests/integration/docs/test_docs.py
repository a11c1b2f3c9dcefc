"""The examples in the docs run, and the generated reference is current."""

import subprocess
import sys
from pathlib import Path

from docs_data import examples
from support import PROJECT, migrate, playbook, step

import migrator


def test_step_reference_is_current():
    assert migrate("steps", "--markdown").stdout == (PROJECT / "docs/steps.md").read_text(), "run `make docs`"


def test_python_examples_run():
    hello, orders, own_step = examples("docs/python.md", "python")
    exec(hello + orders, {})
    Path("steps.py").write_text(own_step)
    assert migrator.run(playbook(step("./steps.py:Freeze", {"flag": "frozen"}))).ok
    assert (Path("hello").exists(), Path("frozen").exists()) == (True, True)


def test_fixture_example_runs(sandbox, tmp_path):
    defined = {}
    exec(examples("docs/sandbox.md", "python")[0], defined)
    defined["test_bucket_is_imported"](sandbox, tmp_path)
    assert "aws_s3_bucket.invoices" in sandbox.terraform(tmp_path, "state", "list").stdout


def test_site_builds_with_every_link_and_anchor():
    command = [sys.executable, "-m", "mkdocs", "build", "-f", PROJECT / "mkdocs.yml", "-d", Path("site").absolute()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, Path("site/concepts/index.html").exists()) == (0, True), result.stderr
