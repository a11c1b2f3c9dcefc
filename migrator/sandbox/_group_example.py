"""The security group example: Pulumi's rules on six of Terraform's groups, and what a person does at each pause."""

import json
import shutil
from pathlib import Path

from migrator._shipping import shipped_playbooks
from migrator.sandbox._sandbox import Sandbox

BROKEN_CANARY = "check-out"
# The same change also widens the role's policy, which is what makes IAM lag.
_PROGRAM_WITHOUT_THE_GROUP = """\
import pulumi
from canaries import VPC_ACTIONS, create_canaries

create_canaries(pulumi.Config().require("securityGroupId"), [*VPC_ACTIONS, "ec2:DescribeSubnets"])
"""


def copy_example(folder: Path) -> None:
    example = shipped_playbooks()["security-group-to-terraform"] / "example"
    shutil.copytree(example, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))


def build_conflict(sandbox: Sandbox, folder: Path, broken_canary: bool = True) -> None:
    """Terraform applies, and then Pulumi. Its refresh is broken, and one canary's creation has met IAM lag."""
    sandbox.terraform(folder / "infra", "init")
    sandbox.terraform(folder / "infra", "apply", "-auto-approve")
    build_stack(sandbox, folder, broken_canary)


def build_stack(sandbox: Sandbox, folder: Path, broken_canary: bool) -> None:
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
    sandbox.faults(broken_refresh=True, iam_lag=3600 * broken_canary, lagging_canaries=[BROKEN_CANARY])
    flags = ("--yes", "--skip-preview", "--continue-on-error")
    sandbox.pulumi(program, "up", *flags, check=not broken_canary)
    sandbox.faults(iam_lag=0)


def retain_in_program(folder: Path) -> None:
    program = folder / "monitoring" / "__main__.py"
    program.write_text(program.read_text().replace("ResourceOptions()", "ResourceOptions(retain_on_delete=True)"))


def drop_from_program(folder: Path) -> None:
    (folder / "monitoring" / "__main__.py").write_text(_PROGRAM_WITHOUT_THE_GROUP)
