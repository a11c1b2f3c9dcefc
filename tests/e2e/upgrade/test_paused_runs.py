"""What the previous release has paused, in each shipped playbook, this one resumes and rolls back."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest
from crashing import RELEASE, STATE_MOVE, STORIES, Story, Telling, held_by_the_tools, users_files
from support import PROJECT, with_upstream
from witnesses import assert_both_tools_are_content

import migrator

pytestmark = pytest.mark.sweep
PREVIOUS_RELEASE = "988fde5"


@pytest.fixture(scope="module")
def previous(tmp_path_factory):
    archive = subprocess.run(["git", "archive", PREVIOUS_RELEASE], cwd=PROJECT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this clone lacks the commit {PREVIOUS_RELEASE}")
    folder = tmp_path_factory.mktemp("previous")
    subprocess.run(["tar", "x"], cwd=folder, input=archive.stdout, check=True)
    return folder


@dataclass
class Handover:
    story: Story
    # The start of the message at which the previous release stops.
    pause: str
    # What the old owner holds, and a check that the new one has taken over.
    held: Callable
    is_handed_over: Callable


def service(request, sandbox):
    STORIES["whole-service"].build(sandbox)
    path = Path("playbook.yaml")
    path.write_text(path.read_text().replace("edits: local", "edits: merged"))

    def is_handed_over():
        plan = sandbox.terraform(Path("infra"), "plan", "-detailed-exitcode", check=False)
        return plan.returncode == 0 and "managed.aws_ecs_service.orders" not in held_by_the_tools(sandbox)

    return Handover(STORIES["whole-service"], "", lambda: held_by_the_tools(sandbox), is_handed_over)


def group(request, sandbox):
    STORIES["adopt"].build(sandbox)

    def is_handed_over():
        assert_both_tools_are_content(sandbox)
        return not any("securityGroup:SecurityGroup" in name for name in held_by_the_tools(sandbox))

    pause = "in the program of monitoring/prod, let go"
    return Handover(STORIES["adopt"], pause, lambda: held_by_the_tools(sandbox), is_handed_over)


def state(request, sandbox):
    estate = request.getfixturevalue("estate")
    # Anywhere else, a move does not wait for the merge.
    request.getfixturevalue("monkeypatch").setenv("CI", "true")
    estate.on("local")
    before = estate.states()
    estate.move("lock file")
    return Handover(
        STATE_MOVE, "", estate.states, lambda: '"s3"' in estate.main.read_text() and estate.states() == before
    )


def release(request, sandbox):
    shop = request.getfixturevalue("shop")
    shop.install()
    shop.playbook(sync="automated")

    def held():
        return shop.applications(), shop.helm("list", "--short").stdout, shop.is_untouched(), shop.is_clean()

    def is_handed_over():
        return shop.standing() == ("Synced", "Healthy") and held()[1:] == ("", True, True)

    return Handover(RELEASE, "", held, is_handed_over)


@pytest.mark.parametrize("paused", ["run, then resumed", "run, then rolled back", "rollback"])
@pytest.mark.parametrize("build", [service, group, state, release])
def test_pause_of_the_previous_release(build, paused, previous, sandbox, request, tmp_path_factory):
    handover = build(request, sandbox)
    if not handover.pause:
        with_upstream(tmp_path_factory.mktemp("remote"), [".terraform", "*.tfstate*", "kubeconfig", "kept", "old"])
    files, held, deaths = users_files(), handover.held(), tmp_path_factory.mktemp("deaths") / "none"
    old, new = (Telling(sandbox, handover.story, "", deaths, source=each) for each in (previous, None))

    if paused == "rollback":
        old.tell("run")
        assert old.tell("rollback", pause="")["status"] == "paused"
    else:
        assert old.tell("run", pause=handover.pause)["status"] == "paused"
    if paused == "run, then resumed":
        new.tell("run")
        assert handover.is_handed_over()
    if (build, paused) == (group, "run, then rolled back"):
        # A person has had the program retain the group, and no rollback edits a program.
        Path("monitoring/__main__.py").write_bytes(files["monitoring/__main__.py"])
    new.tell("rollback")

    assert users_files() == files
    assert handover.held() == held
    assert migrator.status("playbook.yaml").status == "rolled back"
