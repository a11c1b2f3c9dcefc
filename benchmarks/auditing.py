"""Audits 50 roots with 10,000 resources, side by side with pulling their states. Linux only."""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

from measuring import MIGRATE_WITH_PEAK, peak_megabytes, seconds
from support import write

from migrator.sandbox import Sandbox

ROOTS, EACH, SERVICES = 50, 200, 4
ARN = "arn:aws:{}:us-east-1:123456789012:{}".format


def resources_of(root):
    """Some services, and as many security groups with inline rules as queues."""
    for number in range(EACH):
        name, group = f"r{root}n{number}", f"sg-{root:08x}{number:09x}"
        padding = {"tags": {f"Key{key}": "x" * 40 for key in range(20)}}
        if number < SERVICES:
            held = {"id": ARN("ecs", f"service/shop/{name}"), "name": name, "cluster": "shop", "desired_count": 1}
            yield "aws_ecs_service", name, "desired_count = 1", held | padding
        elif number % 2:
            yield "aws_security_group", name, "ingress = []", {"id": group, "arn": ARN("ec2", group)} | padding
        else:
            yield "aws_sqs_queue", name, "", {"id": f"https://sqs/{name}", "arn": ARN("sqs", name)} | padding


def create_roots(sandbox):
    s3, ecs = sandbox.client("s3"), sandbox.client("ecs")
    s3.create_bucket(Bucket="states")
    ecs.create_cluster(clusterName="shop")
    ecs.register_task_definition(family="app", containerDefinitions=[{"name": "app", "image": "app", "memory": 64}])
    provider = 'provider["registry.terraform.io/hashicorp/aws"]'
    for root in range(ROOTS):
        found, folder = list(resources_of(root)), Path(f"root{root}")
        write(
            folder / "main.tf", "".join(f'resource "{kind}" "{name}" {{\n{body}\n}}\n' for kind, name, body, _ in found)
        )
        write(
            folder / "backend.tf", f'terraform {{\n backend "s3" {{\n  bucket = "states"\n  key = "{root}"\n }}\n}}\n'
        )
        if root:
            shutil.copy("root0/.terraform.lock.hcl", folder)
        sandbox.terraform(folder, "init")
        entries = [
            {"mode": "managed", "type": kind, "name": name, "provider": provider, "instances": [{"attributes": held}]}
            for kind, name, _, held in found
        ]
        state = {"version": 4, "serial": 1, "lineage": str(root), "resources": entries}
        s3.put_object(Bucket="states", Key=str(root), Body=json.dumps(state))
        for _, name, _, _ in found[:SERVICES]:
            ecs.create_service(cluster="shop", serviceName=name, taskDefinition="app", desiredCount=1)


if __name__ == "__main__":
    with Sandbox() as cloud, tempfile.TemporaryDirectory() as top, contextlib.chdir(top):
        create_roots(cloud)
        pulling = sum(seconds(["terraform", "state", "pull"], cwd=f"root{n}", env=cloud.env) for n in range(ROOTS))
        start = len(cloud.requests())
        auditing = seconds([*MIGRATE_WITH_PEAK, "audit", "--report", "audit.json"], env=cloud.env)
        calls = sum(each.service != "s3" for each in cloud.requests()[start:])
        assert sum(each["resources"] for each in json.loads(Path("audit.json").read_text())["sources"]) == ROOTS * EACH
        print("| Pulling the states, in turn | `migrate audit` | Ratio | AWS calls, S3 aside | Our peak memory |")
        print("| --- " * 5 + "|")
        print(
            f"| {pulling:.1f} s | {auditing:.1f} s | {auditing / pulling:.2f} | {calls} | {peak_megabytes():.0f} MB |"
        )
