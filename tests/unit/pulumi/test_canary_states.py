"""A canary's state, on plain data."""

import pytest

from migrator._owners.pulumi.canary.diagnosis import has_other_state
from migrator._resources.synthetics import Canary


@pytest.mark.parametrize(
    ("state", "schedule", "was_running", "differs"),
    [
        ("STOPPED", {"Expression": "rate(5 minutes)", "DurationInSeconds": 0}, True, True),
        ("STOPPED", {"Expression": "rate(0 minute)"}, True, False),
        ("STOPPED", {"Expression": "rate(5 minutes)", "DurationInSeconds": 600}, True, False),
        ("RUNNING", {"Expression": "rate(5 minutes)", "DurationInSeconds": 600}, False, True),
        ("READY", {}, False, False),
        ("ERROR", {}, True, False),
    ],
)
def test_canary_whose_schedule_ends_may_have_stopped(state, schedule, was_running, differs):
    live = Canary.of({"Name": "a", "Status": {"State": state}, "Schedule": schedule})
    assert has_other_state(live, was_running) is differs
