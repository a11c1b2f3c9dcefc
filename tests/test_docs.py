"""The examples in the docs run, and the generated reference is current."""

import json
import re
from pathlib import Path

import botocore.session
import pytest
from support import migrate, playbook, step

import migrator

PROJECT = Path(__file__).parent.parent
PAGES_WITH_PLAYBOOKS = (
    "README.md",
    *(
        f"docs/{name}.md"
        for name in (
            "playbooks",
            "security-group-to-terraform",
            "pulumi",
            "environments",
            "move-state",
            "helm-to-argocd",
        )
    ),
)


def examples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (PROJECT / page).read_text(), re.DOTALL)
    assert found
    return found


def test_step_reference_is_current():
    assert migrate("steps", "--markdown").stdout == (PROJECT / "docs/steps.md").read_text(), "run `make docs`"


def test_every_step_is_documented_and_public():
    for info in migrator.steps():
        assert info.description and all(each.description for each in info.inputs), info.uses
        assert info.kind == "playbook" or getattr(migrator, info.python_class).uses == info.uses
    assert all(getattr(migrator, name) for name in migrator.__all__)


@pytest.mark.parametrize("text", [text for page in PAGES_WITH_PLAYBOOKS for text in examples(page, "yaml")])
def test_playbook_is_valid(text):
    Path("playbook.yaml").write_text(text)
    assert migrator.validate("playbook.yaml")


def test_python_examples_run():
    hello, orders, own_step = examples("docs/python.md", "python")
    exec(hello + orders, {})
    Path("steps.py").write_text(own_step)
    assert migrator.run(playbook(step("./steps.py:Freeze", {"flag": "frozen"}))).ok
    assert (Path("hello").exists(), Path("frozen").exists()) == (True, True)


def test_fixture_example_runs(sandbox, tmp_path):
    defined = {}
    exec(examples("docs/sandbox.md", "python")[0], defined)
    defined["test_bucket_is_imported"](sandbox, tmp_path)
    assert "aws_s3_bucket.invoices" in sandbox.terraform(tmp_path, "state", "list").stdout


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
    story = ["check-out    ERROR", "0 to add, 6 to change", "ConflictException", "Runbook", "1 to add, 6 to change"]
    story += ["Paused", "Paused", "Done.", "No changes.", "unchanged", "check-out    RUNNING", "here/reports"]
    assert re.search(".*".join(map(re.escape, story)), result.stdout, re.DOTALL)


def test_iam_page_has_every_call_of_ours_and_only_reads_for_a_dry_run():
    session = botocore.session.get_session()
    source = "".join(path.read_text() for path in PROJECT.glob("migrator/_tools/*.py"))
    services = set(re.findall(r'(?:client|_all)\(\s*"([\w-]+)"', source))
    named = set(re.findall(r'(?:client\.|\)\.|")([a-z]+_[a-z_]+)["(]', source))
    operations = {name for each in services for name in session.get_service_model(each).operation_names}
    called = {name for name in operations if botocore.xform_name(name) in named} - {"GetBucketEncryption"}
    dry, more = (
        {action.partition(":")[2] for each in json.loads(text)["Statement"] for action in each["Action"]}
        for text in examples("docs/iam.md", "json")
    )
    assert len(called) > 15 and called - dry - more == set()
    assert all(action.startswith(("Get", "List", "Describe", "Simulate")) for action in dry)


@pytest.mark.sweep
def test_demo_tells_the_story_of_the_state(_cluster, sandbox):
    result = migrate("demo", "move-state")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count(": No changes.") == 3 and "MOVED-to-s3-shop-terraform-state" in result.stdout
