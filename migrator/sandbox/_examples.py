"""Builds the shipped playbooks' examples on the sandbox, and does to them what deploys and people would."""

import json
import shutil
from pathlib import Path
from typing import Any

from migrator._shipping import shipped_playbooks
from migrator.sandbox._argocd import ArgoCd
from migrator.sandbox._cluster import Cluster
from migrator.sandbox._sandbox import Sandbox

CLUSTER = "shop"
SERVICE = "orders"
_STATE_BUCKET = "shop-terraform-state"
_SET_BY_ECS = ("taskDefinitionArn", "revision", "status", "compatibilities", "requiresAttributes", "registeredAt")
WORKSPACES = ("default", "staging", "prod")
PAYMENT_KEY = "made-up-for-the-example"
_KINDS = ("api/v1/pods", "api/v1/services", "api/v1/configmaps", "api/v1/secrets")
_MORE_KINDS = ("apis/apps/v1/deployments", "apis/apps/v1/replicasets", "apis/shop.example.com/v1/promotions")
BROKEN_CANARY = "check-out"
# The same change also widens the role's policy, which is what makes IAM lag.
_PROGRAM_WITHOUT_THE_GROUP = """\
import pulumi
from canaries import VPC_ACTIONS, create_canaries

create_canaries(pulumi.Config().require("securityGroupId"), [*VPC_ACTIONS, "ec2:DescribeSubnets"])
"""


def copy_example(playbook: str, folder: Path) -> None:
    example = shipped_playbooks()[playbook] / "example"
    shutil.copytree(example, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))


def apply_infra(sandbox: Sandbox, folder: Path) -> None:
    sandbox.terraform(folder / "infra", "init")
    sandbox.terraform(folder / "infra", "apply", "-auto-approve")


def build_ecs_conflict(sandbox: Sandbox, folder: Path) -> None:
    """Leave Terraform's state at revision 3 and 2 tasks, and the live service at revision 5 and 10."""
    sandbox.client("s3").create_bucket(Bucket=_STATE_BUCKET)
    for release in ("1.1.0", "1.2.0"):
        container = {"name": SERVICE, "image": f"shop/orders:{release}", "memory": 512}
        sandbox.client("ecs").register_task_definition(family=SERVICE, containerDefinitions=[container])
    apply_infra(sandbox, folder)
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


def build_group_conflict(sandbox: Sandbox, folder: Path, broken_canary: bool = True) -> None:
    """Terraform applies, and then Pulumi. Its refresh is broken, and one canary's creation has met IAM lag."""
    apply_infra(sandbox, folder)
    ec2, program = sandbox.client("ec2"), folder / "monitoring"
    (subnet,) = ec2.describe_subnets(Filters=[{"Name": "cidr-block", "Values": ["10.0.1.0/24"]}])["Subnets"]
    groups = ec2.describe_security_groups(Filters=[{"Name": "vpc-id", "Values": [subnet["VpcId"]]}])["SecurityGroups"]
    lines = [f"vpcId: {subnet['VpcId']}", f"subnetId: {subnet['SubnetId']}", "services:"]
    for group in sorted(groups, key=lambda each: each["GroupName"]):
        if group["GroupName"] != "default":
            service = {"group": group["GroupId"], "port": group["IpPermissions"][0]["FromPort"]}
            lines.append(f"  {group['GroupName']}: {json.dumps(service)}")
    sandbox.pulumi(program, "stack", "init", "prod")
    with (program / "Pulumi.prod.yaml").open("a") as config:
        config.write("config:\n" + "".join(f"  {'' if line[0] == ' ' else 'monitoring:'}{line}\n" for line in lines))
    sandbox.faults(broken_refresh=True, iam_lag=3600 if broken_canary else 0, lagging_canaries=[BROKEN_CANARY])
    flags = ("--yes", "--skip-preview", "--continue-on-error")
    sandbox.pulumi(program, "up", *flags, check=not broken_canary)
    sandbox.faults(iam_lag=0)


def retain_in_program(folder: Path) -> None:
    program = folder / "monitoring" / "__main__.py"
    program.write_text(program.read_text().replace("ResourceOptions()", "ResourceOptions(retain_on_delete=True)"))


def drop_from_program(folder: Path) -> None:
    (folder / "monitoring" / "__main__.py").write_text(_PROGRAM_WITHOUT_THE_GROUP)


def build_state_example(sandbox: Sandbox, cluster: Cluster, folder: Path) -> None:
    """A state that is kept in the cluster, in three workspaces."""
    copy_example("move-state", folder)
    cluster.write_kubeconfig(folder / "kubeconfig")
    sandbox.client("s3").create_bucket(Bucket=_STATE_BUCKET)
    sandbox.terraform(folder / "infra", "init")
    for name in WORKSPACES:
        sandbox.terraform(folder / "infra", "workspace", "select", "-or-create", name)
        sandbox.terraform(folder / "infra", "apply", "-auto-approve")


def copy_helm_example(sandbox: Sandbox, argocd: ArgoCd, folder: Path, namespace: str = "shop") -> None:
    copy_example("helm-to-argocd", folder)
    argocd.equip(sandbox)
    argocd.cluster.write_kubeconfig(folder / "kubeconfig")
    argocd.charts.publish(folder / "chart")
    variables = {"chart_repository": argocd.charts.url, "namespace": namespace, "payment_key": PAYMENT_KEY}
    (folder / "infra" / "terraform.tfvars.json").write_text(json.dumps(variables))


def workload(argocd: ArgoCd, namespace: str = "shop") -> dict[str, Any]:
    """Each object's UID and content, without Helm's own records and the Pods of hooks."""
    found = {}
    for group, _, kind in (each.rpartition("/") for each in (*_KINDS, *_MORE_KINDS)):
        for each in argocd.cluster.call("GET", f"/{group}/namespaces/{namespace}/{kind}")["items"]:
            if not {"owner", "job-name"} & each["metadata"].get("labels", {}).keys():
                content = each.get("data") or each.get("spec")
                found[f"{kind}/{each['metadata']['name']}"] = (each["metadata"]["uid"], content)
    return found
