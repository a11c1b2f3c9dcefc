"""An audit's reports, on plain data."""

import json
from pathlib import Path

from support import SAMPLES, write

from migrator._api.audit import read_accepted
from migrator._audit.sources import discover, walk
from migrator._report.json import read_report_or_audit


def test_roots_projects_and_configs_are_found_and_modules_are_not():
    files = {
        "envs/prod/main.tf": 'terraform {\n  backend "s3" {}\n}\nmodule "a" {\n  source = "../../modules/a"\n}',
        "envs/broken/main.tf": 'terraform {\n  backend "s3" {',
        "modules/documented/main.tf": '/*\nprovider "aws" {}\nterraform {\n  backend "s3" {}\n}\n*/',
        "envs/new é/main.tf": 'provider "aws" {}',
        "envs/json/cdk.tf.json": '{"terraform": {"backend": {"s3": {}}}}',
        "envs/unit/terragrunt.hcl": 'include "root" {}',
        "envs/terragrunt.hcl": "remote_state {}",
        "modules/a/main.tf": 'provider "aws" {}',
        "modules/unused/main.tf": '# backend "s3" {\nvariable "a" {}',
        "envs/prod/.terraform/modules/x/main.tf": 'provider "aws" {}',
        "node_modules/x/Pulumi.yaml": "",
        "monitoring/Pulumi.yaml": "",
        "deploy/ecspresso.jsonnet": "",
        "deploy/ecspresso.prod.yml": "task_definition: a.json",
        "ecspresso-handover.yaml": "steps:\n  - with: {task_definition: keep}",
        ".github/workflows/ecspresso.yml": "",
    }
    for name, text in files.items():
        write(name, text)
    found = [str(each.path) for each in discover(walk(Path()).files, [])]
    assert found[:5] == ["envs/broken", "envs/json", "envs/new é", "envs/prod", "envs/unit"]
    assert found[5:] == [
        "monitoring",
        "deploy/ecspresso.jsonnet",
        "deploy/ecspresso.prod.yml",
    ]


def test_stored_audit_opens_whole():
    sample = SAMPLES / "audit-v1/audit.json"
    assert json.loads(read_report_or_audit(sample).to_json()) == json.loads(sample.read_text())
    accepted = read_accepted(sample.with_name("migrator-accepted.yaml"))
    assert accepted == {each.id: each.accepted for each in read_report_or_audit(sample).findings if each.accepted} != {}
