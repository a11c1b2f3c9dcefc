"""Random playbooks, failures, kills and rollbacks, against a model: what is made is always a stack."""

import random
from collections import Counter
from contextlib import suppress
from typing import ClassVar

import pytest
from support import assert_ok, tree

import migrator
from migrator import Change, Done, Needed, Playbook, Use, _fault_points
from migrator._engine import checkpoint_parts
from migrator._stores.base import Store


class Killed(BaseException):
    """Unwinds past every handler of the engine, so the checkpoint stays as a kill would leave it."""


class World:
    def __init__(self, seed):
        self.chance, self.made, self.real = random.Random(seed), [], False

    def mishap(self, faults=(Killed, KeyboardInterrupt, lambda: migrator.StepFailed("flaky"))):
        if self.real and self.chance.random() < 0.12:
            raise self.chance.choice(faults)()


class Make(migrator.Step):
    world: ClassVar[World]
    number: int
    previous: int = -1

    def observe(self, run):
        self.world.mishap()
        if self.number in dict(self.world.made):
            return Done("made", outputs={"number": self.number})
        return Needed([Change("make", str(self.number))], undo={"number": self.number})

    def apply(self, run, needed):
        self.world.mishap()
        self.world.made.append((self.number, self.previous))
        self.world.mishap()
        return {"number": self.number}

    def undo(self, run, record):
        self.world.mishap()
        self.world.made[:] = [each for each in self.world.made if each[0] != record["number"]]
        self.world.mishap()


class Nudge(migrator.Step):
    def observe(self, run):
        return Needed([Change("nudge", "it")])

    def apply(self, run, needed):
        Make.world.mishap()


def random_playbook(chance):
    """Returns it, and what an unbroken run makes."""
    expected, steps, previous = [], [], -1
    for number in range(chance.randrange(1, 9)):
        enabled = chance.random() < 0.8
        inputs = {
            "number": number,
            "previous": "${{ steps.s" + str(previous) + ".outputs.number }}" if previous >= 0 else -1,
        }
        terms = {"id": f"s{number}", "when": enabled, "retry": {"attempts": chance.randrange(1, 3), "delay": 0}}
        terms |= {"on_failure": {"repairs": [{"steps": [Use(Nudge)], "attempts": 2}]}} if chance.random() < 0.3 else {}
        if chance.random() < 0.3:
            inner = Use(Make, {name: "${{ inputs." + name + " }}" for name in inputs}, id="inner")
            outputs = {"number": "${{ steps.inner.outputs.number }}"}
            steps.append(
                Use(Playbook("used", [inner], inputs={name: {} for name in inputs}, outputs=outputs), inputs, **terms)
            )
        else:
            steps.append(Use(Make, inputs, recheck=chance.random() < 0.2, **terms))
        if enabled:
            expected.append((number, previous))
            previous = number
        if chance.random() < 0.2:
            steps.append(migrator.Pause(message="wait"))
    return Playbook("model", steps), expected


@pytest.mark.parametrize("seed", range(60))
def test_any_mishaps_end_like_an_unbroken_run_or_like_none(seed, monkeypatch):
    world = Make.world = World(seed)
    chance, ends, write = world.chance, Counter(), Store.write
    book, expected = random_playbook(chance)

    def write_unless_killed(store, content, version):
        if chance.random() < 0.3:
            world.mishap([Killed])
        return write(store, content, version)

    monkeypatch.setattr(_fault_points, "listeners", [lambda _: world.mishap([Killed, KeyboardInterrupt])])
    monkeypatch.setattr(Store, "write", write_unless_killed)
    if seed % 2:
        monkeypatch.setattr(checkpoint_parts, "MOST_RECORDS", 1)

    def attempt(command):
        assert ends.total() < 600
        status = "cut off"
        with suppress(Killed, migrator.Interrupted):
            status = command(book, on_event=lambda event: setattr(world, "real", event.mode == "run")).status
        world.real = False
        ends[status] += 1
        assert world.made == expected[: len(world.made)]
        return status

    def rehearse(command, **options):
        before = (tree(), list(world.made))
        assert_ok(command(book, **options))
        assert (tree(), world.made) == before

    for is_last in (False, False, True):
        status = ""
        while status != "done" and (is_last or not status or chance.random() < 0.7):
            rehearse(migrator.plan)
            if (status := attempt(migrator.run)) == "paused":
                migrator.skip(book, reason="go on")
        assert status != "done" or world.made == expected
        if not is_last and migrator.status(book).status != "not started":
            rehearse(migrator.rollback, dry_run=True)
            while attempt(migrator.rollback) != "done":
                pass
            assert (world.made, migrator.status(book).status) == ([], "rolled back")
    assert "blocked" not in ends
