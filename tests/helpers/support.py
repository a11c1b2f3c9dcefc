import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]
SAMPLES = PROJECT / "tests/samples"
PUBLISHED = Path(__file__).with_name("published")
MIGRATE = [sys.executable, "-m", "migrator"]
needs_ecspresso = pytest.mark.skipif(not shutil.which("ecspresso"), reason="ecspresso is not on PATH")


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


@contextmanager
def edited(path, old, new):
    before = Path(path).read_text()
    assert old in before
    Path(path).write_text(before.replace(old, new, 1))
    yield
    Path(path).write_text(before)


def playbook(*steps, path="playbook.yaml", **keys):
    """JSON is YAML, so plain data will do wherever the text is not the point."""
    return write(path, json.dumps({"name": "test", **keys, "steps": steps}, indent=1))


def step(uses, inputs=None, **keys):
    return {"uses": uses, "with": inputs or {}, **{key.rstrip("_"): value for key, value in keys.items()}}


def tf(verb, root="infra", **inputs):
    return step(f"terraform.{verb}", {"terraform": root, **inputs})


def shell(script, inputs=None, **keys):
    return step("run", {"command": ["sh", "-c", script], **(inputs or {})}, **keys)


def migrate(*arguments, **options):
    result = subprocess.run([*MIGRATE, *arguments], capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    assert "Traceback" not in result.stderr
    return result


def tree(folder="."):
    """Every file's bytes, and every folder and link."""
    return {
        str(path): path.readlink() if path.is_symlink() else path.read_bytes() if path.is_file() else None
        for path in Path(folder).rglob("*")
    }


def statuses(report):
    return {entry.id: entry.status for entry in report.steps}


def blocker(report):
    (only,) = report.blockers
    return "\n".join([only.where, only.message, *only.details, only.remedy])


def blockers(report):
    return ["\n".join([each.message, *each.details, each.remedy]) for each in report.blockers]


def assert_ok(report):
    assert report.ok, report.blockers
    return report


def git(*arguments, cwd="."):
    return subprocess.run(["git", *arguments], cwd=cwd, check=True, capture_output=True, text=True).stdout


def with_upstream(remote, ignored):
    git("init", "-q", "--bare", "-b", "trunk", cwd=remote)
    git("init", "-q", "-b", "trunk")
    git("remote", "add", "origin", str(remote))
    write(".gitignore", "\n".join(ignored) + "\n")
    commit_and_push()
    git("remote", "set-head", "origin", "trunk")
    return remote


def commit_and_push(branch="trunk"):
    git("add", "-A")
    git("commit", "-qm", "Change", "--allow-empty")
    git("push", "-q", "origin", f"HEAD:refs/heads/{branch}")


def published(folder, tmp_path_factory):
    """The source of a module that `init` downloads: a git repository with this folder's files, tagged v1."""
    repository = tmp_path_factory.mktemp("published")
    shutil.copytree(folder, repository, dirs_exist_ok=True)
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "First"], ["tag", "v1"]):
        git(*command, cwd=repository)
    return f"git::file://{repository}"


def on_s3(sandbox, key="infra.tfstate"):
    """A backend block, whose bucket exists."""
    sandbox.client("s3").create_bucket(Bucket="state")
    settings = {"bucket": '"state"', "key": f'"{key}"', "region": '"us-east-1"', "use_path_style": "true"}
    lines = "".join(f"    {name:<14} = {value}\n" for name, value in settings.items())
    return f'terraform {{\n  backend "s3" {{\n{lines}  }}\n}}\n\n'


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    raise AssertionError("it never happened")


def hide_program(monkeypatch, name):
    folders = [folder for folder in os.environ["PATH"].split(os.pathsep) if not (Path(folder) / name).exists()]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))


def spy_on(monkeypatch, folder, *programs):
    """Returns a function that lists the commands so far, such as `pulumi stack export`."""
    log = Path(folder) / "commands"
    for name in programs:
        write(Path(folder) / name, f'#!/bin/sh\necho {name} "$@" >> {log}\nexec {shutil.which(name)} "$@"\n').chmod(
            0o755
        )
    log.touch()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def command(line):
        words = [word for word in line.split() if not word.startswith("-")]
        return " ".join(words[: 3 if words[1] == "stack" else 2])

    return lambda: [command(line) for line in log.read_text().splitlines()]


def spy_on_terraform(monkeypatch, folder):
    """Returns a function that lists the commands so far that start a provider."""
    log = spy_on(monkeypatch, folder, "terraform")
    return lambda: [
        word for each in log() if (word := each.split()[1]) not in ("version", "state", "workspace", "init")
    ]


def group_handover(**inputs):
    """A playbook for the security group example, which waits for nothing."""
    example = {
        "pulumi": {"dir": "monitoring", "stack": "prod"},
        "group": "canaries",
        "terraform": "infra",
        "address": "aws_security_group.canaries",
        "config_key": "securityGroupId",
    }
    return playbook(step("security-group-to-terraform", example | {"iam_settle": 0, "wait": 0} | inputs, id="sg"))


def create_rule_estate(sandbox, count):
    """A stack that retains one group with that many rule resources. Returns a function that drops them."""
    write("infra/main.tf", 'provider "aws" {}\n')
    sandbox.terraform(Path("infra"), "init")
    vpc = sandbox.client("ec2").create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    write("monitoring/Pulumi.yaml", "name: monitoring\nruntime: python\n")
    program = write(
        "monitoring/__main__.py",
        f"""
        import pulumi
        import pulumi_aws as aws

        kept = pulumi.ResourceOptions(retain_on_delete=True)
        group = aws.ec2.SecurityGroup("canaries", vpc_id="{vpc}", opts=kept)
        for port in range(1, {count} + 1):
            rule = dict(ip_protocol="tcp", from_port=port, to_port=port, cidr_ipv4="10.0.0.0/8", tags={{"n": "x"}})
            aws.vpc.SecurityGroupEgressRule(str(port), security_group_id=group.id, opts=kept, **rule)
        """,
    )
    sandbox.pulumi(program.parent, "stack", "init", "prod")
    sandbox.pulumi(program.parent, "up", "--yes", "--skip-preview")
    return lambda: program.write_text("")


def create_services(sandbox, count):
    """Have Terraform create that many services in `infra`, and return their names."""
    sandbox.client("ecs").create_cluster(clusterName="shop")
    names = [f"app{number}" for number in range(count)]
    for name in names:
        write(
            f"infra/{name}.tf",
            f"""
            resource "aws_ecs_task_definition" "{name}" {{
              family                = "{name}"
              container_definitions = jsonencode([{{ name = "app", image = "shop/{name}:1", memory = 128 }}])
            }}

            resource "aws_ecs_service" "{name}" {{
              name            = "{name}"
              cluster         = "shop"
              task_definition = aws_ecs_task_definition.{name}.arn
              desired_count   = 1
            }}

            output "{name}" {{
              value = aws_ecs_service.{name}.id
            }}
            """,
        )
    sandbox.terraform(Path("infra"), "init")
    sandbox.terraform(Path("infra"), "apply", "-auto-approve", "-parallelism=20")
    return names


class Infra:
    """A root of `terraform_data` resources: the real Terraform, with no provider to start."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.main = Path("infra/main.tf")

    def __call__(self, *arguments, check=True):
        return self.sandbox.terraform(Path("infra"), *arguments, check=check)

    def create(self, code):
        write(self.main, code)
        self("init")
        self("apply", "-auto-approve")

    def edit(self, old, new):
        assert old in self.main.read_text()
        self.main.write_text(self.main.read_text().replace(old, new))

    def add(self, code):
        self.main.write_text(f"{self.main.read_text()}\n{code}\n")

    def ids(self):
        resources = json.loads(self("state", "pull").stdout or "{}").get("resources", [])
        return {
            ".".join(filter(None, [each.get("module"), each["name"], str(one.get("index_key", ""))])): one[
                "attributes"
            ]["id"]
            for each in resources
            for one in each["instances"]
        }

    def is_clean(self):
        return self("plan", "-detailed-exitcode", check=False).returncode == 0
