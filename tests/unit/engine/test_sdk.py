"""What `migrator.sdk` promises to a user's step."""

import uuid
import warnings
from pathlib import Path

import pytest
from pydantic import Field, create_model
from support import assert_ok, blocker, tree

import migrator
from migrator import Playbook, PlaybookError, Use
from migrator._cli.display import show_status
from migrator.sdk import Change, Done, Needed, Reach, Step, StepFailed, UndoRecord

FILE = Path("ledger")


class Saved(UndoRecord):
    key: str = ""


class Append(Step):
    undo_type = Saved
    text: str
    fails_once: bool = False

    def observe(self, run):
        return Done("there") if self.text in FILE.read_text() else Needed([Change("edit", "ledger", Reach.FILES)])

    def apply(self, run, needed):
        run.record_undo(Saved(key=run.backups().save("ledger.txt", FILE.read_bytes())))
        if self.fails_once and "half" not in FILE.read_text():
            FILE.write_text("half")
            raise StepFailed("half-way")
        FILE.write_text(FILE.read_text() + self.text)

    def undo(self, run, record):
        FILE.write_bytes(run.backups().read(record.key))


def book(**methods):
    """Of one step, which always has a change to make."""
    usual = {"observe": lambda self, run: Needed([Change("do", "it")]), "apply": lambda self, run, needed: None}
    return Playbook("test", [Use(type("Own", (Step,), {"__module__": __name__} | usual | methods))])


@pytest.mark.parametrize("first", [lambda _: None, migrator.prepare], ids=["run", "prepare"])
def test_backup_outlasts_a_retry_and_a_later_step_with_the_same_name(first):
    FILE.write_text("original")
    steps = Playbook("test", [Use(Append(text="1", fails_once=True), retry=2), Append(text="2")])
    first(steps)
    assert_ok(migrator.run(steps))
    assert FILE.read_text() == "half12"
    assert_ok(migrator.rollback(steps))
    assert FILE.read_text() == "original"


def test_undo_record_comes_back_as_it_was_first_saved():
    class Kept(UndoRecord):
        made: str = Field(default_factory=lambda: uuid.uuid4().hex)
        spelt: str = Field(default="", alias="speltOtherwise")
        pair: tuple[int, int] = (0, 0)
        names: list[str] = []

    first, got = Kept(speltOtherwise="a", pair=(2, 10)), []
    first.names.append("x")

    def apply(self, run, needed):
        run.record_undo(first)
        run.record_undo(Kept(pair=(0, 10), names=["y"]))

    steps = book(undo_type=Kept, apply=apply, undo=lambda self, run, record: got.append(record))
    assert_ok(migrator.run(steps))
    assert_ok(migrator.rollback(steps))
    assert [dict(each) for each in got] == [dict(first) | {"names": ["x", "y"]}]


def test_undo_that_changes_its_record_and_fails_gets_it_whole_again():
    got = []

    def undo(self, run, record):
        got.append(record.pop("old"))
        assert len(got) > 1

    steps = book(observe=lambda self, run: Needed([Change("do", "it")], undo={"old": 1}), undo=undo)
    assert_ok(migrator.run(steps))
    assert ([migrator.rollback(steps).exit_code for _ in range(2)], got) == ([1, 0], [1, 1])


def test_record_with_a_required_or_misspelt_field_is_refused():
    with pytest.raises(PlaybookError, match="no default for `key`"):
        book(undo_type=create_model("Strict", __base__=UndoRecord, key=(str, ...)))
    with pytest.raises(StepFailed, match="Saved has no field kye"):
        Saved(kye="a")


def test_record_that_masking_would_spoil_fails_before_the_write():
    kind = create_model("Port", __base__=UndoRecord, port=(int, 0))
    steps = book(observe=lambda self, run: Needed([Change("do", "it")], undo=kind(port=54321)))
    secret = Playbook("test", steps.steps, inputs={"port": {"type": "number", "secret": True}})
    assert "`port` could not be read back" in blocker(migrator.run(secret, inputs={"port": 54321}))


def test_dry_run_takes_no_state_lock_and_saves_no_backup():
    locks = book(before_attempt=lambda self, run: run.lock_state("key", "a state"))
    assert (migrator.plan(locks).exit_code, tree()) == (0, {})
    saves = book(observe=lambda self, run: run.backups().save("a", b""))
    assert ("Save it from `apply`" in blocker(migrator.plan(saves)), tree()) == (True, {})


def test_mistakes_are_reported_in_the_steps_own_terms():
    waits = book(apply=lambda self, run, needed: run.wait_until(lambda: False, 1))
    assert "`wait_until` got False" in blocker(migrator.run(waits))
    saves = book(apply=lambda self, run, needed: run.backups().save("a", "text"))
    assert f"raised at {__file__}" in blocker(migrator.run(saves))


RELEASED = {"uses", "outputs", "reach", "observe", "apply", "undo"}


@pytest.mark.parametrize("name", [e for e in vars(Step) if not e.startswith(("_", "model_")) and e not in RELEASED])
def test_input_may_have_the_name_of_a_hook(name):
    undone, methods = [], {"undo": lambda self, run, record: undone.append(getattr(self, name))}
    with warnings.catch_warnings(action="ignore"):
        kind = book(__annotations__={name: str}, **methods).steps[0].uses
    steps = Playbook("test", [kind(**{name: "mine"})])
    assert [each(steps).exit_code for each in (migrator.plan, migrator.run, migrator.run, migrator.rollback)] == [0] * 4
    assert undone == ["mine"]


def test_status_shows_a_step_that_is_running(capsys):
    steps = book(apply=lambda self, run, needed: show_status(migrator.status(steps), as_json=False))
    assert_ok(migrator.run(steps))
    assert "running  Own" in capsys.readouterr().out
