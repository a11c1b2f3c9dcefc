"""A long run's checkpoint is stored in parts, so that its cost grows no faster than its steps."""

import cProfile
import json
import pstats
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

import pytest
from support import assert_ok, blocker

import migrator
from migrator import Change, Done, Needed, Playbook, Use, _fault_points
from migrator._engine import checkpoint_parts
from migrator._engine.journal import Journal
from migrator._stores.folder import FolderStore

STORED = Path(".migrator/long/default")


class Killed(BaseException):
    pass


class Count(migrator.Step):
    """It cannot tell that it has acted, so only the checkpoint keeps it from acting twice."""

    made: ClassVar[list[int]] = []
    kill_at: ClassVar[set[int]] = set()
    number: int

    def observe(self, run):
        if self.number in self.kill_at:
            self.kill_at.remove(self.number)
            raise Killed
        return Needed([Change("make", str(self.number))], undo={"number": self.number})

    def apply(self, run, needed):
        self.made.append(self.number)

    def undo(self, run, record):
        self.made.remove(record["number"])


class Holds(migrator.Check):
    def observe(self, run):
        return Done("it holds")


class FailsOnce(migrator.Step):
    number: int

    def observe(self, run):
        return Done("repaired") if self.number in Count.made else Needed([Change("try", "it")])

    def apply(self, run, needed):
        raise migrator.StepFailed("not yet")


@pytest.fixture(autouse=True)
def _afresh():
    Count.made, Count.kill_at = [], set()


@pytest.fixture
def short_parts(monkeypatch):
    monkeypatch.setattr(checkpoint_parts, "MOST_RECORDS", 2)


def counting(steps, **keys):
    return Playbook("long", [Count(number=number) for number in range(steps)], **keys)


def test_bytes_written_grow_no_faster_than_the_steps(monkeypatch):
    written = []
    monkeypatch.setattr(FolderStore, "_replace", lambda _, content, version: written.append(len(content)) or "1")
    monkeypatch.setattr(FolderStore, "_put", lambda _, path, content: written.append(len(content)))

    def bytes_for(steps):
        written.clear()
        assert_ok(migrator.run(counting(steps)))
        return sum(written)

    assert bytes_for(1000) <= 6 * bytes_for(200)


def test_function_calls_grow_no_faster_than_the_steps(short_parts, monkeypatch):
    monkeypatch.setenv("CI", "true")

    def calls_for(groups):
        used = [Use(Playbook("used", [Holds(), Count(number=each)]), requires=[Holds()]) for each in range(groups)]
        book = Playbook(f"long-{groups}", [*used, migrator.Pause(message="Go on?")])
        commands = [
            lambda: assert_ok(migrator.plan(book)),
            lambda: migrator.run(book),
            lambda: migrator.skip(book, reason="yes"),
            lambda: assert_ok(migrator.run(book)),
            lambda: assert_ok(migrator.rollback(book)),
        ]
        profiles = [cProfile.Profile() for _ in commands]
        for profile, command in zip(profiles, commands, strict=True):
            profile.runcall(command)
        return [pstats.Stats(each).total_calls for each in profiles]

    # The first use also builds the models.
    _, few, many = map(calls_for, (1, 10, 100))
    assert max(more / fewer for fewer, more in zip(few, many, strict=True)) <= 10.5


@pytest.mark.parametrize("store", [None, "s3://runs/team"])
def test_killed_run_goes_on_from_its_parts_and_ends_as_one_file(store, short_parts, request, monkeypatch):
    if store:
        request.getfixturevalue("sandbox").client("s3").create_bucket(Bucket="runs")
    book, Count.kill_at = counting(9, store=store), {4, 8}
    for finished in (4, 8):
        with pytest.raises(Killed):
            migrator.run(book)
        status = migrator.status(book)
        assert [each.status for each in status.steps] == ["done"] * finished + ["pending"] * (9 - finished)
        assert [each.action for each in status.history] == ["ran"] * finished
    assert_ok(migrator.run(book))
    assert Count.made == list(range(9))
    if not store:
        assert len(json.loads((STORED / "checkpoint.json").read_text())["steps"]) == 9
    assert_ok(migrator.rollback(book))
    assert Count.made == []


def test_every_save_reads_back_as_the_whole_checkpoint(short_parts, monkeypatch):
    save, parts = Journal.save, set()

    def save_and_compare(journal, whole=False):
        save(journal, whole)
        if journal._writes:
            stored = Journal(journal.store, "long", None, writes=False).checkpoint
            assert stored.serialised() == journal.checkpoint.serialised()
            parts.add(json.loads((STORED / "checkpoint.json").read_text()).get("follows"))

    monkeypatch.setattr(Journal, "save", save_and_compare)
    steps = [
        each
        for n in range(4)
        for each in (
            Use(Count(number=100 + n), when=bool(n % 2)),
            Use(FailsOnce(number=n), on_failure={"repairs": [{"steps": [Use(Holds()), Use(Count(number=n))]}]}),
        )
    ]
    report = assert_ok(migrator.run(Playbook("long", steps)))
    assert_ok(migrator.rollback(Playbook("long", steps), keep=[s.id for s in report.steps if s.uses == "FailsOnce"]))
    assert len(parts) > 5


def test_kill_between_a_part_and_the_checkpoint_that_names_it_loses_nothing(short_parts, monkeypatch):
    def kill_once_a_step_has_finished(name):
        if name == "checkpoint part saved" and len(Count.made) > 1:
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(_fault_points, "listeners", [kill_once_a_step_has_finished])
        migrator.run(counting(6))
    assert_ok(migrator.run(counting(6)))
    assert sorted(set(Count.made)) == list(range(6))
    assert Count.made[:2] == [0, 1] and Count.made.count(0) == 1


def test_part_that_was_edited_or_deleted_blocks(short_parts):
    Count.kill_at = {5}
    with suppress(Killed):
        migrator.run(counting(6))
    part = STORED / f"backups/checkpoint-{json.loads((STORED / 'checkpoint.json').read_text())['follows']}.json"
    part.write_text(part.read_text().replace('"done"', '"pending"'))
    assert "edited by hand" in blocker(migrator.run(counting(6)))
    part.unlink()
    assert f"{part.name}, a part of the checkpoint" in blocker(migrator.run(counting(6)))
    assert Count.made == list(range(5))
