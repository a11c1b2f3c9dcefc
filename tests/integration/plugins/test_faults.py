"""A plug-in that is broken, or takes a name that is taken, is named, and stops nothing that does not use it."""

from pathlib import Path

import pytest
from support import migrate, playbook, shell, step, write

GOOD = """
from pathlib import Path
from migrator.sdk import Check, Done, ResourceType

class Hello(Check):
    uses = "hello"

    def observe(self, run):
        return Done("hello")

BOOK, ROW = Path(__file__).with_name("missing.yaml"), ResourceType("other")
"""


@pytest.fixture
def plugin(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path("site").absolute()), prepend=":")

    def install(name, entries, code=GOOD):
        write(f"site/{name}.py", code)
        write(f"site/{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        lines = [f"{key} = {name}:{value}\n" for key, value in entries.items()]
        write(f"site/{name}-1.dist-info/entry_points.txt", "".join(["[migrator]\n", *lines]))

    return install


def refusal(uses):
    result = migrate("validate", playbook(step(uses)))
    assert result.returncode == 2
    return " ".join(result.stderr.split())


def assert_others_work():
    assert migrate("run", "--yes", playbook(shell("touch ran"), name="other")).returncode == 0
    assert Path("ran").exists()


def test_step_is_found_by_its_name_and_listed(plugin):
    plugin("good", {"step.hello": "Hello"})
    assert migrate("run", "--yes", playbook(step("hello"))).returncode == 0
    assert "\nhello " in migrate("steps").stdout and '"hello"' in migrate("schema").stdout


@pytest.mark.parametrize("code", ["import not_installed", "def (", "raise SystemExit(0)"])
def test_one_that_cannot_be_imported(plugin, code):
    plugin("broken", {"step.hello": "Hello"}, code)
    assert "playbook.yaml:" in (message := refusal("hello"))
    assert "the step hello of the plug-in broken (broken:Hello) cannot be imported" in message
    assert_others_work()
    listed = migrate("steps")
    assert (listed.returncode, "terraform.apply" in listed.stdout, "plug-in broken" in listed.stderr) == (0, True, True)


@pytest.mark.parametrize("entry", ["step.run", "playbook.run", "step.move-state", "owner.terraform"])
def test_one_that_takes_a_built_in_name_keeps_its_other_steps_but_not_its_playbooks(plugin, entry):
    plugin("greedy", {"step.hello": "Hello", "playbook.book": "BOOK", entry: "Hello"})
    assert f"the plug-in greedy takes the name {entry.partition('.')[2]}, which is built in" in refusal("book")
    assert migrate("validate", playbook(step("hello"))).returncode == 0
    assert_others_work()


def test_two_that_take_one_name(plugin):
    plugin("first", {"step.hello": "Hello"})
    plugin("second", {"playbook.hello": "BOOK"})
    assert "the plug-ins first, second each take the name hello" in refusal("hello")


def test_entries_that_are_not_what_they_say_are_each_named_by_doctor(plugin):
    plugin("muddled", {"step.bye": "Hello", "playbook.book": "BOOK", "owner.mine": "Hello", "type.thing": "ROW"})
    plugin("bare", {"hello": "Hello"})
    assert 'is not a Step class with `uses = "bye"`' in refusal("bye")
    assert "the plug-in bare has the entry point hello" in refusal("hello")
    said = " ".join(migrate("doctor").stdout.split())
    assert (said.count("of the plug-in muddled"), said.count("the plug-in bare")) == (4, 1)
