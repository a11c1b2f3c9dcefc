"""What the demo's stories have in common."""

import shlex
import subprocess
import sys
from pathlib import Path

from migrator._errors import StepFailed
from migrator.sandbox._sandbox import Sandbox

REPORTS = ("--report", "reports/run.md", "--report", "reports/run.json")


def heading(text: str) -> None:
    print(f"\n=== {text}\n", flush=True)


def plain_plan(sandbox: Sandbox, folder: Path, expected_code: int) -> list[str]:
    plan = sandbox.terraform(folder / "infra", "plan", "-detailed-exitcode", check=False)
    if plan.returncode != expected_code:
        raise StepFailed(f"terraform plan ended with code {plan.returncode}", details=plan.stderr.splitlines())
    return plan.stdout.splitlines()


def migrate(sandbox: Sandbox, folder: Path, *arguments: str, expected_code: int = 0) -> None:
    print(f"$ migrate {shlex.join(arguments)}", flush=True)
    code = subprocess.call([sys.executable, "-m", "migrator", *arguments], cwd=folder, env=sandbox.env)
    if code != expected_code:
        raise StepFailed(f"migrate {arguments[0]} ended with code {code}")
