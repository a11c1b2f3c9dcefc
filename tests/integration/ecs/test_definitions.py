"""ecspresso's JSON tells the values that Terraform marks sensitive from plain ones."""

import json
from pathlib import Path

from ecs_definitions_data import container
from support import assert_ok, playbook, step, write

import migrator
from migrator.sandbox._examples import deploy


def test_values_that_terraform_marks_sensitive_are_told_from_their_plain_neighbours(sandbox, sketch, monkeypatch):
    plain = {"LITERAL": "info", "JOINED": "https://shop.internal/v1", "FROM_STATE": "queue-17"}
    marked = {
        "FILE": "alpha beta",
        "ENVIRONMENT": "gamma",
        "WRAPPED": "delta",
        "DERIVED": "ZXBzaWxvbg==",
        "ROTATED": "zeta",
        "NUMBER": "48213377",
    }
    held = container(**plain, **marked) | {"image": "shop/orders:1", "memory": 128, "hostname": "alpha beta"}
    definition = sketch["resources"][1]["instances"][0]
    definition["attributes"]["container_definitions"] = json.dumps([held])
    definition["sensitive_attributes"] = [[{"type": "get_attr", "value": "container_definitions"}]]
    sketch["resources"].append(
        {"mode": "managed", "type": "q", "name": "q", "instances": [{"attributes": {"name": "queue-17"}}]}
    )
    write("infra/terraform.tfstate", json.dumps(sketch))
    write("infra/terraform.tfvars", 'file = "alpha beta"\nhost = "shop.internal"\nnumber = 48213377\n')
    variables = "".join(
        f'variable "{name}" {{\n  sensitive = true\n}}\n' for name in ("file", "environment", "rotated", "number")
    )
    write("infra/more.tf", variables + 'locals {\n  all = ["info", "https://${var.host}/v1", sensitive("delta")]\n}\n')
    monkeypatch.setenv("TF_VAR_environment", "gamma")
    deploy(sandbox, "shop/orders:2", containerDefinitions=[held | container(**plain, **marked | {"ROTATED": "eta"})])

    assert_ok(
        migrator.run(
            playbook(
                step("ecspresso.init", {"terraform": "infra", "services": [{"service": "shop/orders", "dir": "."}]})
            )
        )
    )

    environment = json.loads(Path("ecs-task-def.json").read_text())["containerDefinitions"][0]["environment"]
    assert "alpha" not in Path("ecs-task-def.json").read_text()
    hidden = {name: f"{{{{ must_env `{name}` | json_escape }}}}" for name in marked}
    assert {each["name"]: each["value"] for each in environment} == plain | hidden
