"""Repairs, where no command has to run."""

import pytest
from engine_repairs_data import flaky, repairs
from support import playbook, shell, step, write

import migrator


@pytest.mark.parametrize(
    ("child", "words"),
    [
        (step("pause", {"message": "x"}), "which a repair may not"),
        (shell("true", on_failure=repairs()), "repairs of its own"),
        (step("run", {"comand": ["x"]}), "Did you mean command?"),
    ],
)
def test_bad_repair_is_refused_with_its_line(child, words):
    with pytest.raises(migrator.PlaybookError, match=rf"(?s)playbook.yaml:\d+:\d+: .*{words}"):
        migrator.validate(playbook(flaky(0, on_failure=repairs(child))))


def test_every_step_of_every_shipped_playbook_has_a_note():
    from migrator._api.loader import Request
    from migrator._shipping import shipped_playbooks

    for folder in shipped_playbooks().values():
        tasks = (
            Request(write("copy.yaml", (folder / "playbook.yaml").read_text()), None, None).program(strict=False).steps
        )
        children = [child for task in tasks for repair in task.repairs for child in repair.tasks]
        assert tasks and [task.id for task in (*tasks, *children) if task.note.count(".") < 2] == []


def test_repair_may_use_the_same_step_as_an_earlier_one_without_an_id():
    repairs = [{"steps": [shell("true")]}]
    assert len(migrator.validate(playbook(shell("true"), shell("true", on_failure={"repairs": repairs})))) == 2
