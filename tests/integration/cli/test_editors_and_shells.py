import json
import os
import re

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML
from support import PROJECT, migrate, playbook, step, tf

import migrator


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(migrate("schema").stdout)
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def test_schema_accepts_every_playbook_of_the_project(validator):
    texts = [path.read_text() for path in PROJECT.glob("playbooks/**/playbook.yaml")]
    for page in PROJECT.glob("docs/*.md"):
        texts += re.findall(r"```yaml\n(name: .*?\nsteps:.*?)```", page.read_text(), re.DOTALL)
    assert len(texts) > 8
    for text in texts:
        validator.validate(YAML(typ="safe").load(text))


@pytest.mark.parametrize(
    ("written", "is_valid"),
    [
        (tf("forget", resources="a.b"), True),
        (tf("forget", {"dir": "x", "var_files": "a", "backend_config": "b"}, resources=["a.b"]), True),
        (step("pulumi.release", {"pulumi": {"dir": "x", "stack": "a"}, "resources": "group"}), True),
        (step("run", {"command": ["sleep", 1]}, retry={"delay": "5s", "when": "x"}, timeout="1m", if_=True), True),
        (step("pause", {"message": "x", "until": step("assert.file", {"path": "go"})}, requires="true"), True),
        (tf("forgot", resources="a.b"), False),
        (tf("forget"), False),
        (tf("forget", resource="a.b"), False),
        (tf("forget", {"dir": "x", "unrelated": "force"}, resources="a.b"), False),
        (tf("apply", expect=[{"address": "a.b", "action": "destroy"}]), False),
        (step("ecs-to-ecspresso", {"terraform": "a", "service": "a.b", "ecspresso": "c", "method": "all"}), False),
        (step("run", {"command": "make"}), False),
        (step("run", {"command": ["make"]}, requires=[step("run", {"command": ["make"]})]), False),
        (step("run", {"command": ["make"]}, retries=3), False),
    ],
)
def test_schema_agrees_with_validate(validator, written, is_valid):
    path = playbook(written)
    assert validator.is_valid(json.loads(path.read_text())) == is_valid
    if is_valid:
        assert migrator.validate(path)
    else:
        with pytest.raises(migrator.PlaybookError):
            migrator.validate(path)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("ro", ["rollback"]),
        ("run --rev", ["--reviewed"]),
        ("steps terraform.i", ["terraform.ignore_changes", "terraform.import"]),
        ("demo ecs", ["ecs-to-ecspresso"]),
        ("plan playbook.yaml --env p", ["prod"]),
        ("status playbook.yaml --env d", ["dev"]),
        ("plan missing.yaml --env p", []),
    ],
)
def test_completion(line, offered):
    playbook(step("run", {"command": ["true"]}), environments={"dev": {}, "prod": {}})
    asking = {
        "_MIGRATE_COMPLETE": "complete_bash",
        "COMP_WORDS": f"migrate {line}",
        "COMP_CWORD": str(len(line.split())),
    }
    assert migrate(env=os.environ | asking).stdout.split() == offered
