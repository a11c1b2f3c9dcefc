"""What the SDK makes public is documented, and works."""

import re

import pytest
from docs_data import examples
from support import PROJECT

from migrator import sdk
from migrator.sdk import terraform


def test_every_public_name_is_in_the_docs():
    pages = "".join((PROJECT / "docs" / name).read_text() for name in ("plugins.md", "python.md"))
    in_code = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", pages))))
    classes = (sdk.Run, sdk.Step, sdk.EditStep, sdk.StateWriter, sdk.Boundary, sdk.Owner, terraform.RootEditor)
    members = {name for each in classes for name in [*vars(each), *each.__annotations__] if name[0] != "_"}
    public = {*sdk.__all__, *terraform.__all__, *(name for name in members if not name.startswith("model_"))}
    assert public - in_code == set()


@pytest.mark.parametrize("code", examples("docs/plugins.md", "python"))
def test_example_defines_a_step(code):
    names = {"__name__": "example"}
    exec(code, names)
    assert issubclass([*names.values()][-1], sdk.Step)
