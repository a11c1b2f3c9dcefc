"""Our own time and memory in a root of 1,000 resources and 100 files, and in one ten times that. Linux only."""

import contextlib
import json
import sys
import tempfile
import uuid
from pathlib import Path

from measuring import NOTE_PEAK, peak_megabytes, seconds
from support import playbook, tf, write

from migrator.sandbox import Sandbox

NOTE_TIME = 'import time\natexit.register(lambda: pathlib.Path("time").write_text(str(time.process_time())))\n'
MIGRATE = [sys.executable, "-c", NOTE_PEAK + NOTE_TIME + "from migrator._cli import main; main()"]
PER_FILE = 10


def create_root(sandbox, size):
    """The state is written directly, from one resource that Terraform has made."""
    text = "x" * 1000
    write("infra/main.tf", f'resource "terraform_data" "r0" {{\n  input = "{text}"\n}}\n')
    sandbox.terraform(Path("infra"), "apply", "-auto-approve")
    state = json.loads(Path("infra/terraform.tfstate").read_text())
    (model,) = state["resources"]
    (instance,) = model["instances"]
    state["resources"] = [
        model
        | {
            "name": f"r{n}",
            "instances": [instance | {"attributes": instance["attributes"] | {"id": str(uuid.uuid4())}}],
        }
        for n in range(size)
    ]
    write("infra/terraform.tfstate", json.dumps(state))
    write("infra/main.tf", f'locals {{\n  text = "{text}"\n}}\n')
    for first in range(0, size, PER_FILE):
        blocks = (
            f'resource "terraform_data" "r{n}" {{\n  input = local.text\n}}\n\n' for n in range(first, first + PER_FILE)
        )
        write(f"infra/part{first}.tf", "".join(blocks))
    sandbox.terraform(Path("infra"), "init")


def measure(sandbox, size):
    create_root(sandbox, size)
    # Each edit takes one resource in a hundred, so the work grows with the root.
    some = range(0, size, 100)
    write("infra/new.tf", "".join(f'resource "terraform_data" "new{n}" {{}}\n' for n in some))
    playbook(
        tf("import", resources={f"terraform_data.new{n}": f"id{n}" for n in some}),
        tf("ignore_changes", resources={f"terraform_data.r{n + 10}": ["input"] for n in some}),
        tf("move", resources={f"terraform_data.r{n + 20}": f"terraform_data.moved{n}" for n in some}),
        tf("forget", resources=[f"terraform_data.r{n + 30}" for n in some]),
        tf("clean"),
    )
    for command in (["plan"], ["run", "--yes"]):
        whole = seconds([*MIGRATE, *command, "playbook.yaml"], env=sandbox.env)
        own, peak = float(Path("time").read_text()), peak_megabytes()
        print(f"| {size:,} | {size // PER_FILE:,} | `{command[0]}` | {own:.1f} s | {whole:.0f} s | {peak:.0f} MB |")


if __name__ == "__main__":
    print("| Resources | Files | Command | Our own time | With Terraform's | Our peak memory |\n" + "| --- " * 6 + "|")
    with Sandbox() as cloud:
        for resources in (1_000, 10_000):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                measure(cloud, resources)
