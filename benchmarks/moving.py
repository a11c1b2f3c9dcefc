"""Moves 20 workspaces, side by side with their plans; and one state of 50 MB. Linux only."""

import contextlib
import json
import tempfile
from pathlib import Path

from measuring import RUN_WITH_PEAK, peak_megabytes, seconds
from support import playbook, step, write

from migrator.sandbox import Sandbox
from migrator.sandbox._cluster import Cluster

WORKSPACES = 20
TO = {"type": "s3", "config": {"bucket": "states", "key": "a", "use_lockfile": True}}


def many_workspaces(sandbox, cluster):
    cluster.write_kubeconfig(Path("kubeconfig"))
    backend = 'terraform {\n backend "kubernetes" {\n  secret_suffix = "a"\n  config_path = "../kubeconfig"\n }\n}\n'
    write("infra/main.tf", backend + 'resource "aws_vpc" "a" {\n  cidr_block = "10.0.0.0/16"\n}\n')
    sandbox.terraform(Path("infra"), "init")
    sandbox.terraform(Path("infra"), "apply", "-auto-approve")
    write("one.tfstate", sandbox.terraform(Path("infra"), "state", "pull").stdout)
    names = ["default", *(f"w{number}" for number in range(1, WORKSPACES))]
    for name in names[1:]:
        sandbox.terraform(Path("infra"), "workspace", "new", "-state=../one.tfstate", name)
    moving = seconds(RUN_WITH_PEAK, env=sandbox.env)
    plans = sum(
        seconds(["terraform", "plan", "-detailed-exitcode"], cwd="infra", env=sandbox.env | {"TF_WORKSPACE": name})
        for name in names
    )
    figures = f"{moving:.0f} s | {plans:.0f} s | {moving / plans:.2f} | {peak_megabytes():.0f} MB"
    print(f"| {WORKSPACES} workspaces, Kubernetes to S3 | {figures} |")


def large_state(sandbox, _):
    items = '[for number in range(1000) : { id = "${count.index}-${number}", name = sha256("${number}") }]'
    write("infra/main.tf", f'resource "terraform_data" "a" {{\n  count = 80\n  input = {items}\n}}\n')
    sandbox.terraform(Path("infra"), "apply", "-auto-approve")
    file = Path("infra/terraform.tfstate")
    file.write_text(json.dumps(json.loads(file.read_bytes()), indent=2))
    size = file.stat().st_size / 1e6
    moving = seconds(RUN_WITH_PEAK, env=sandbox.env)
    print(f"| One state of {size:.0f} MB, local to S3 | {moving:.0f} s | | | {peak_megabytes():.0f} MB |")


if __name__ == "__main__":
    print("| Move | `migrate run --yes` | Its plans alone | Ratio | Our peak memory |\n" + "| --- " * 5 + "|")
    with Sandbox() as cloud, Cluster() as kubernetes:
        for measure in (many_workspaces, large_state):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                cloud.reset()
                cloud.client("s3").create_bucket(Bucket="states")
                playbook(step("move-state", {"terraform": "infra", "to": TO}))
                measure(cloud, kubernetes)
