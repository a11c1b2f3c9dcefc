"""The ECS example: a service that Terraform made, and that deploys and autoscaling have since moved on."""

import shutil
from pathlib import Path
from typing import Any

from migrator._shipping import shipped_playbooks
from migrator.sandbox._sandbox import Sandbox

CLUSTER = "shop"
SERVICE = "orders"
_STATE_BUCKET = "shop-terraform-state"
_SET_BY_ECS = ("taskDefinitionArn", "revision", "status", "compatibilities", "requiresAttributes", "registeredAt")


def copy_example(folder: Path) -> None:
    shutil.copytree(shipped_playbooks()["ecs-to-ecspresso"] / "example", folder, dirs_exist_ok=True)


def build_conflict(sandbox: Sandbox, folder: Path) -> None:
    """Leave Terraform's state at revision 3 and 2 tasks, and the live service at revision 5 and 10."""
    sandbox.client("s3").create_bucket(Bucket=_STATE_BUCKET)
    for release in ("1.1.0", "1.2.0"):
        container = {"name": SERVICE, "image": f"shop/orders:{release}", "memory": 512}
        sandbox.client("ecs").register_task_definition(family=SERVICE, containerDefinitions=[container])
    sandbox.terraform(folder / "infra", "init")
    sandbox.terraform(folder / "infra", "apply", "-auto-approve")
    deploy(sandbox, "shop/orders:1.4.0")
    deploy(sandbox, "shop/orders:1.5.0")
    scale(sandbox, 10)


def deploy(sandbox: Sandbox, image: str, service: str = SERVICE, **changes: Any) -> str:
    """Make the calls of a deploy tool: register the running definition with a new image, and roll it out."""
    ecs = sandbox.client("ecs")
    running = ecs.describe_services(cluster=CLUSTER, services=[service])["services"][0]["taskDefinition"]
    described = ecs.describe_task_definition(taskDefinition=running)["taskDefinition"]
    definition = {key: value for key, value in described.items() if key not in _SET_BY_ECS} | changes
    definition["containerDefinitions"][0]["image"] = image
    arn: str = ecs.register_task_definition(**definition)["taskDefinition"]["taskDefinitionArn"]
    ecs.update_service(cluster=CLUSTER, service=service, taskDefinition=arn)
    return arn


def scale(sandbox: Sandbox, tasks: int, service: str = SERVICE) -> None:
    sandbox.client("ecs").update_service(cluster=CLUSTER, service=service, desiredCount=tasks)
