"""`migrate demo`: builds the example estate on the sandbox, shows its conflict, and hands the service over."""

import itertools
import re
import shlex
import subprocess
import sys
from pathlib import Path

from migrator._errors import INTERRUPTED, MigratorError, PlaybookError, StepFailed
from migrator.sandbox._ecs_example import CLUSTER, SERVICE, build_conflict, copy_example
from migrator.sandbox._sandbox import Sandbox


def tell(folder: Path) -> None:
    _heading("Starting a mock AWS. The first time, this downloads Terraform and its AWS provider (350 MB)")
    with Sandbox() as sandbox:
        _heading(f"Building the example in {folder}: Terraform applies, then two deploys and autoscaling follow")
        copy_example(folder)
        build_conflict(sandbox, folder)
        before = _live(sandbox)
        print(f"ECS runs {before}.")

        _heading("The conflict: a plain `terraform plan` would roll production back")
        _plan(sandbox, folder, expected_code=2)

        _heading("The rehearsal, which writes nothing")
        _migrate(sandbox, folder, "plan", "playbook.yaml", "--report", "reports/plan.md")

        _heading("The handover")
        _migrate(
            sandbox,
            folder,
            "run",
            "playbook.yaml",
            "--yes",
            "--report",
            "reports/run.md",
            "--report",
            "reports/run.json",
        )

        _heading("The same plain `terraform plan`, afterwards")
        _plan(sandbox, folder, expected_code=0)
        if _live(sandbox) != before:
            raise StepFailed(f"the service changed, and now runs {_live(sandbox)}")
        print(f"ECS still runs {before}.")
    _heading("Where to look")
    print(f"Reports:            {folder / 'reports'}")
    print(f"Terraform's code:   {folder / 'infra' / 'orders.tf'}")
    print(f"ecspresso's files:  {folder / 'deploy' / 'orders'}")


def _heading(text: str) -> None:
    print(f"\n=== {text}\n", flush=True)


def _live(sandbox: Sandbox) -> str:
    service = sandbox.client("ecs").describe_services(cluster=CLUSTER, services=[SERVICE])["services"][0]
    return f"revision {service['taskDefinition'].rpartition(':')[2]} with {service['desiredCount']} tasks"


def _plan(sandbox: Sandbox, folder: Path, expected_code: int) -> None:
    plan = sandbox.terraform(folder / "infra", "plan", "-detailed-exitcode", check=False)
    for line in plan.stdout.splitlines():
        if re.match(r"\s*(~ |# \S+ will|Plan:|No changes)", line) and "update in-place" not in line:
            print(re.sub(r"arn:[^\"]*/", "", line))
    if plan.returncode != expected_code:
        raise StepFailed(f"terraform plan ended with code {plan.returncode}", details=plan.stderr.splitlines())


def _migrate(sandbox: Sandbox, folder: Path, *arguments: str) -> None:
    print(f"$ migrate {shlex.join(arguments)}", flush=True)
    if code := subprocess.call([sys.executable, "-m", "migrator", *arguments], cwd=folder, env=sandbox.env):
        raise StepFailed(f"migrate {arguments[0]} ended with code {code}")


def _folder(arguments: list[str]) -> Path:
    if not arguments:
        names = itertools.chain(["migrator-demo"], (f"migrator-demo-{number}" for number in itertools.count(2)))
        return next(Path(name) for name in names if not Path(name).exists())
    chosen = Path(arguments[0])
    if chosen.exists() and (not chosen.is_dir() or any(chosen.iterdir())):
        raise PlaybookError(f"{chosen} is not an empty folder", "Give the demo a new one.")
    return chosen


def main() -> None:
    try:
        tell(_folder(sys.argv[1:]))
    except MigratorError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


if __name__ == "__main__":
    main()
