import json
import random

import pytest

from migrator import BlockedError
from migrator._steps.backend.contents import History, Side, examine, fence, judge
from migrator._tools.backends.base import Stored


def held(content):
    return examine(None if content is None else Stored(content, None))


def state(serial, lineage="a"):
    return json.dumps(
        {"version": 4, "lineage": lineage, "serial": serial, "outputs": {"a": {"value": serial}}}
    ).encode()


def verdict(ours, theirs, verified=(), has_begun=False):
    history = History([held(each).digest for each in verified], has_begun)
    try:
        return judge(Side("old", held(ours)), Side("new", held(theirs)), history, bool(verified))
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
    ],
)
def test_what_a_move_does_about_the_two_sides(ours, theirs, verified, expected):
    assert verdict(ours, theirs, verified) == expected


def test_no_state_is_overwritten_or_fenced_unless_the_other_side_is_as_new():
    rng = random.Random(0)
    for _ in range(2000):
        serials = rng.randrange(4), rng.randrange(4)
        verified = [state(n) for n in range(min(serials) + 1) if rng.random() < 0.5]
        found = verdict(*map(state, serials), verified, rng.random() < 0.5)
        assert found in ("blocked", "copy" if serials[0] > serials[1] else "fence")
