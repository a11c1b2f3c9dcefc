"""What the engine decides does not depend on how a message or a step's name is worded."""

from dataclasses import replace
from pathlib import Path

from support import assert_ok, playbook, shell, step, write

import migrator
from migrator._engine.rollback.plan import RollbackPlan


def test_next_command_does_not_follow_the_words_of_a_remedy():
    write(
        "own.py",
        """
        import migrator

        class Refuse(migrator.Check):
            def observe(self, run):
                return migrator.Blocked("not yet", "Wait. Do not use `migrate rollback` for this.")
        """,
    )
    assert migrator.run(playbook(step("./own.py:Refuse"))).next_command == "migrate run playbook.yaml"


def test_run_during_a_rollback_points_to_the_rollback():
    path = playbook(shell("true", {"undo": ["false"]}))
    assert_ok(migrator.run(path))
    assert migrator.rollback(path).exit_code == 1
    report = migrator.run(path)
    assert (report.blockers[0].command, report.next_command) == ("rollback", "migrate rollback playbook.yaml")


def test_rollback_whose_steps_are_reworded_does_not_undo_twice(monkeypatch):
    undos = ["test -f ready", "echo b >> log"]
    path, add = playbook(*(shell("true", {"undo": ["sh", "-c", each]}) for each in undos)), RollbackPlan.add
    assert_ok(migrator.run(path))
    assert migrator.rollback(path).exit_code == 1
    monkeypatch.setattr(RollbackPlan, "add", lambda way, name, *rest, **terms: add(way, name.upper(), *rest, **terms))
    Path("ready").touch()
    assert_ok(migrator.rollback(path))
    assert Path("log").read_text() == "b\n"


def test_reviewed_repair_is_known_by_its_id_and_not_by_its_name():
    repairs = [{"steps": [shell("touch repaired", name="Repair ${{ inputs.label }}")]}]
    path = playbook(shell("test -f repaired", on_failure={"repairs": repairs}), inputs={"label": {}})
    reviewed = assert_ok(migrator.plan(path, inputs={"label": "one"}))
    assert_ok(migrator.run(path, inputs={"label": "two"}, reviewed=reviewed))


def test_notes_are_folded_for_an_earlier_step_whatever_its_summary():
    entry = migrator.StepReport("a", "a", "run", "done", "done in an earlier run", notes=["the note"])

    def is_folded(entry):
        text = migrator.Report("p", None, "run", "done", steps=[entry]).to_markdown()
        return "the note" in text.partition("<details>")[2]

    assert (is_folded(entry), is_folded(replace(entry, summary="other words", earlier=True))) == (False, True)
