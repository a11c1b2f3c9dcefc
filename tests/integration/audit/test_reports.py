"""What an audit reads and leaves unread, what is accepted, and its three forms."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from support import hide_program, migrate, write

import migrator
from migrator._report.comment import comment_body

TOPIC = {"id": "arn:aws:sns:us-east-1:123456789012:alerts"}


@pytest.fixture
def twice(root):
    for folder in "ab":
        root(folder, {"aws_sns_topic.alerts": TOPIC}, 'resource "aws_sns_topic" "alerts" {}\n')


def test_what_cannot_be_read_is_listed_and_the_result_is_never_clean(root, monkeypatch):
    root("good", {"aws_sns_topic.alerts": TOPIC})
    root("damaged", {})
    write("damaged/terraform.tfstate", "{")
    root("odd", {"aws_ecs_service.a": {"id": "x"}})
    write("lost/main.tf", 'terraform {\n  backend "s3" {\n    bucket = "gone"\n    key = "a"\n  }\n}\n')
    write("unit/terragrunt.hcl", 'terraform {\n  source = "../x"\n}\n')
    write("program/Pulumi.yaml", "[")
    write("deploy/ecspresso.yml", "service: '{{ must_env `NAME` }}'")
    hide_program(monkeypatch, "ecspresso")

    result = migrate("audit", "--report", "audit.json")

    audit = json.loads(Path("audit.json").read_text())
    assert (result.returncode, audit["status"]) == (1, "incomplete")
    assert result.stdout.startswith("Audit: no conflict in what was read, 6 NOT CHECKED")
    assert [each["name"] for each in audit["sources"] if not each["problem"]] == ["good"]
    assert all(each["remedy"] for each in audit["sources"] if each["problem"])
    root("second", {"aws_sns_topic.alerts": TOPIC})
    assert migrate("audit").returncode == 3
    assert migrate("audit", "--terraform", "good").returncode == 0
    assert migrate("audit", "--terraform", "typo").returncode == 1


@pytest.mark.parametrize("cause", ["no credentials", "denied", "another account"])
def test_aws_that_cannot_be_asked_is_not_checked(sandbox, root, monkeypatch, cause):
    account = "210987654321" if cause == "another account" else "123456789012"
    service = {"id": f"arn:aws:ecs:us-east-1:{account}:service/shop/a", "name": "a", "cluster": "shop"}
    root("infra", {"aws_ecs_service.a": service})
    sandbox.faults(denied=["DescribeServices"] if cause == "denied" else [])
    if cause == "no credentials":
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    assert [each.tool for each in migrator.audit().unchecked] == ["AWS"]


def test_empty_folder_is_an_error(sandbox):
    result = migrate("audit")
    assert (result.returncode, "there is no Terraform root" in result.stderr) == (2, True)


def test_accepted_finding_is_quiet_until_something_is_new(twice, root):
    (finding,) = migrator.audit().findings
    Path("migrator-accepted.yaml").write_bytes(f"\ufeffaccepted:\r\n  {finding.id}: Gone in March é\r\n".encode())
    result = migrate("audit")
    assert (result.returncode, "Gone in March é" in result.stdout) == (0, True)
    root("c", {"aws_sns_topic.alerts": TOPIC})
    audit = migrator.audit()
    assert (audit.exit_code, finding.id in audit.warnings[0]) == (3, True)


@pytest.mark.parametrize(
    "text", ["accepted: {a: ''}", "accepted:\n  a:", "acepted: {}", "[a]", "format_version: 2", "{"]
)
def test_bad_file_of_accepted_findings_is_refused(twice, text):
    write("mine.yaml", text)
    result = migrate("audit", "--accepted", "mine.yaml")
    assert (result.returncode, result.stderr.startswith("mine.yaml:")) == (2, True)


def test_names_stay_text_and_secrets_stay_out(root):
    name = 'x"] --> <b>|`@me'
    for folder in ("a", name):
        root(folder, {"aws_sns_topic.alerts": TOPIC | {"password": "planted-secret"}})
    assert migrate("audit", "--report", "a.md", "--report", "a.json").returncode == 3
    markdown = Path("a.md").read_text()
    assert "<b>" not in MarkdownIt().render(markdown) and "planted" not in markdown + Path("a.json").read_text()
    (picture,) = re.findall(r"```mermaid\n(.*?)```", markdown, re.DOTALL)
    assert re.findall(r'(?m)^  (\w+)\(?\["[^"\[\]<>`|]*"\]', picture) == ["o0", "o1", "f0"]
    assert "o0 ==> f0" in picture and "o1 ==> f0" in picture


def test_audit_is_one_comment_that_is_kept_up_to_date_and_fits(twice, github):
    github.open_pull()
    migrate("audit", "--report", "audit.json")
    for _ in range(2):
        assert migrate("comment", "audit.json", "--pr", "1").returncode == 0
    (body,) = github.bodies(1)
    assert "1 conflict" in body and "```mermaid" in body
    audit = migrator.audit()
    many = replace(audit, findings=[replace(audit.findings[0], evidence=["é" * 900] * 30)] * 500)
    assert len(body := comment_body(many, 65_536).encode()) <= 65_536 and b"500 conflicts" in body
