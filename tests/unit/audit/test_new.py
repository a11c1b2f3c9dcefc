"""Which method `migrate new` chooses, and what it does not guess."""

import pytest

import migrator
from migrator._audit.methods import Habits, choices


@pytest.mark.parametrize(
    ("habits", "best"),
    [
        (Habits(1, False), ("ignore-changes", False)),
        (Habits(9, False), ("ignore-changes", True)),
        (Habits(9, False, ["aws_scheduler_schedule.a"]), ("track-latest", False)),
        (Habits(1, False, is_tracking=True), ("track-latest", False)),
        (Habits(1, False, is_tracking=True, is_remote=True), ("ignore-changes", True)),
        (Habits(1, False, is_ignoring=True), ("ignore-changes", True)),
        (Habits(1, True), ("whole-service", False)),
    ],
)
def test_method_follows_from_how_often_it_is_deployed_and_who_is_to_own_it(habits, best):
    first = next(choices(habits))
    assert (first.method, first.removes_definition) == best
    assert f"{habits.deploys} new revision" in first.why


def test_move_of_state_is_not_guessed():
    with pytest.raises(migrator.PlaybookError, match="migrate steps move-state"):
        migrator.new("move-state")
