import json
from pathlib import Path

import pytest
from support import write

from migrator.sandbox._examples import CLUSTER, build_ecs_conflict, copy_example


@pytest.fixture
def estate(sandbox):
    """The example: state at revision 3 and 2 tasks, ECS at revision 5 and 10. `edit` changes its code first."""

    def build(edit=lambda code: code):
        copy_example("ecs-to-ecspresso", Path())
        code = Path("infra/orders.tf")
        code.write_text(edit(code.read_text()))
        build_ecs_conflict(sandbox, Path())

    return build


@pytest.fixture
def sketch(sandbox):
    """A live service with a state written by hand, for what is decided before any provider starts."""
    ecs = sandbox.client("ecs")
    ecs.create_cluster(clusterName=CLUSTER)
    environment = [{"name": "API_TOKEN", "value": 'pl"anted\\token'}, {"name": "MODE", "value": "{{live}}"}]
    container = {"name": "app", "image": "shop/orders:1", "memory": 128, "environment": environment}
    arn = ecs.register_task_definition(family="orders", containerDefinitions=[container])["taskDefinition"][
        "taskDefinitionArn"
    ]
    service = ecs.create_service(cluster=CLUSTER, serviceName="orders", taskDefinition=arn, desiredCount=2)["service"]
    attributes = {
        "aws_ecs_service": {
            "id": service["serviceArn"],
            "name": "orders",
            "cluster": CLUSTER,
            "task_definition": arn,
            "desired_count": 2,
        },
        "aws_ecs_task_definition": {
            "id": "orders",
            "arn": arn,
            "family": "orders",
            "container_definitions": json.dumps([container]),
        },
    }
    resources = [
        {"mode": "managed", "type": kind, "name": "orders", "instances": [{"attributes": values}]}
        for kind, values in attributes.items()
    ]
    state = {"version": 4, "lineage": "one", "serial": 1, "resources": resources}
    write("infra/terraform.tfstate", json.dumps(state))
    Path("infra/.terraform/providers").mkdir(parents=True)
    write(
        "infra/main.tf",
        """
        resource "aws_ecs_task_definition" "orders" {
          family = "orders"
        }

        resource "aws_ecs_service" "orders" {
          name            = "orders"
          cluster         = "shop"
          task_definition = aws_ecs_task_definition.orders.arn
        }
        """,
    )
    return state
