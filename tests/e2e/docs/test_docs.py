"""Each demo tells its story."""

import re
from pathlib import Path

import pytest
from support import migrate


def test_demo_tells_its_story(sandbox):
    assert "Did you mean ecs-to-ecspresso?" in migrate("demo", "ecs-to-espresso").stderr
    result = migrate("demo", "ecs-to-ecspresso")
    assert result.returncode == 0, result.stderr
    story = [
        "10 -> 2",
        "Dry run, no blockers",
        ": Done",
        "No changes.",
        "still runs revision 5 with 10",
        "migrator-demo/reports",
    ]
    assert re.search(".*".join(map(re.escape, story)), result.stdout, re.DOTALL)
    assert sorted(path.name for path in Path("migrator-demo/reports").iterdir()) == ["plan.md", "run.json", "run.md"]


@pytest.mark.sweep
def test_demo_tells_the_security_group_story(sandbox):
    result = migrate("demo", "security-group-to-terraform", "--folder", "here")
    assert result.returncode == 0, result.stderr
    story = ["check-out    ERROR", "0 to add, 6 to change", "ConflictException", "Would change", "Pauses"]
    story += ["Paused", "Paused", "Done.", "No changes.", "unchanged", "check-out    RUNNING", "here/reports"]
    assert re.search(".*".join(map(re.escape, story)), result.stdout, re.DOTALL)


@pytest.mark.sweep
def test_demo_tells_the_story_of_the_state(_cluster, sandbox):
    result = migrate("demo", "move-state")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count(": No changes.") == 3 and "MOVED-to-s3-shop-terraform-state" in result.stdout
