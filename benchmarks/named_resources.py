"""Our own CPU time for a step that names 100 resources of one file, and for one that names 1,000. Linux only."""

import contextlib
import sys
import tempfile
from pathlib import Path

from large_roots import MIGRATE
from measuring import peak_megabytes, seconds
from support import playbook, tf, write

from migrator.sandbox import Sandbox

BLOCK = 'resource "terraform_data" "r{0}" {{\n  input = {0}\n}}\n\n'
OUTPUT = 'output "o{0}" {{\n  value = terraform_data.r{0}.id\n}}\n\n'


def blocks(size, *templates):
    return "".join(template.format(n) for n in range(size) for template in templates)


def addresses(size):
    return [f"terraform_data.r{n}" for n in range(size)]


def instances(size):
    code = f'resource "terraform_data" "r" {{\n  for_each = toset([for n in range({size + 1}) : "k${{n}}"])\n}}\n'
    return code, tf("forget", resources=[f'terraform_data.r["k{n}"]' for n in range(size)])


CASES = {
    "forget": lambda size: (blocks(size, BLOCK), tf("forget", resources=addresses(size))),
    "forget, each read by an output": lambda size: (
        blocks(size, BLOCK, OUTPUT),
        tf("forget", resources=addresses(size)),
    ),
    "forget instances of one block": instances,
    "move": lambda size: (blocks(size, BLOCK), tf("move", resources={e: f"{e}_new" for e in addresses(size)})),
    "ignore_changes": lambda size: (
        blocks(size, BLOCK),
        tf("ignore_changes", resources=dict.fromkeys(addresses(size), "input")),
    ),
}


def measure(sandbox, case, size):
    """The run, and then its rollback."""
    code, step = CASES[case](size)
    write("infra/main.tf", code)
    sandbox.terraform(Path("infra"), "init")
    sandbox.terraform(Path("infra"), "apply", "-auto-approve")
    playbook(step)
    for command in ("run", "rollback"):
        seconds([*MIGRATE, command, "--yes", "playbook.yaml"], env=sandbox.env)
        yield float(Path("time").read_text()), peak_megabytes()


if __name__ == "__main__":
    print("| Step | Command | 100 resources | 1,000 | Ratio | Peak memory |\n" + "| --- " * 6 + "|")
    with Sandbox() as cloud:
        for name in sys.argv[1:] or CASES:
            results = []
            for resources in (100, 1_000):
                with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                    results.append(list(measure(cloud, name, resources)))
            for command, (few, _), (many, peak) in zip(("run", "rollback"), *results, strict=True):
                print(
                    f"| {name} | `{command}` | {few:.1f} s | {many:.1f} s | {many / few:.1f} | {peak:.0f} MB |",
                    flush=True,
                )
