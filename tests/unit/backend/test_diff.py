import json
import random

import pytest
from support import playbook, step

from migrator import BlockedError, PlaybookError, validate
from migrator._handovers.backend.contents import History, Side, diff, examine, fence
from migrator._owners.terraform.backends.base import Stored


def held(content):
    return examine(None if content is None else Stored(content, None))


def state(serial, lineage="a"):
    return json.dumps(
        {"version": 4, "lineage": lineage, "serial": serial, "outputs": {"a": {"value": serial}}}
    ).encode()


EMPTY = b'{"version": 4, "lineage": "c", "serial": 1}'


def verdict(ours, theirs, verified=(), has_begun=False, keeps_lineage=True):
    history = History({held(each).digest: held(each).lineage for each in verified}, has_begun, keeps_lineage)
    try:
        return diff(Side("old", held(ours)), Side("new", held(theirs)), history, bool(verified))
    except BlockedError:
        return "blocked"


@pytest.mark.parametrize(
    ("ours", "theirs", "verified", "expected"),
    [
        (state(1), None, [], "copy"),
        (state(1), b'{"version": 4, "lineage": "b", "serial": 1}', [], "copy"),
        (state(1), fence("old"), [], "copy"),
        (state(1), fence("elsewhere"), [], "blocked"),
        (state(1), state(1), [], "fence"),
        (state(2), state(1), [], "blocked"),
        (state(2), state(1), [state(1)], "copy"),
        (state(1), state(2), [state(1)], "fence"),
        (state(2), state(3), [state(1)], "blocked"),
        (state(1), state(2, "b"), [state(1)], "blocked"),
        (fence("new") + b"rest of the old file", state(1), [], "moved"),
        (fence("new"), None, [], "blocked"),
        (fence("elsewhere"), state(1), [], "blocked"),
        (b"[]", None, [], "blocked"),
        (None, state(1), [], "blocked"),
        (EMPTY, state(1), [state(1)], "blocked"),
        (state(9, "b"), state(1), [state(1)], "blocked"),
    ],
)
def test_what_a_move_does_about_the_two_sides(ours, theirs, verified, expected):
    assert verdict(ours, theirs, verified) == expected


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (state(5), state(1, "b"), "fence"),
        (state(5), state(2, "b"), "fence"),
        (state(6), state(1, "b"), "copy"),
        (state(5), EMPTY, "copy"),
        (state(5), state(1, "unrelated"), "blocked"),
        (EMPTY, state(1, "b"), "blocked"),
    ],
)
def test_copy_that_got_another_lineage_is_known_by_that(ours, theirs, expected):
    assert verdict(ours, theirs, [state(5), state(1, "b")], True, keeps_lineage=False) == expected


def test_same_state_behind_a_backend_without_locks_may_be_the_same_place():
    assert verdict(state(1), state(1), keeps_lineage=False) == "blocked"


@pytest.mark.parametrize("config", [{"path": 5}, {"assume_role": "arn"}, {"config_paths": "a"}])
def test_setting_of_the_wrong_type_is_a_fault_of_the_playbook(config):
    with pytest.raises(PlaybookError, match=f"`{min(config)}` must be"):
        validate(playbook(step("backend.move", {"terraform": "infra", "to": {"type": "local", "config": config}})))


def test_no_state_is_overwritten_or_fenced_unless_the_other_side_is_as_new():
    rng = random.Random(0)
    for _ in range(2000):
        serials = rng.randrange(4), rng.randrange(4)
        verified = [state(n) for n in range(min(serials) + 1) if rng.random() < 0.5]
        found = verdict(*map(state, serials), verified, rng.random() < 0.5)
        assert found in ("blocked", "copy" if serials[0] > serials[1] else "fence")
