"""The demo of `security-group-to-terraform`."""

import re
from collections.abc import Iterable
from pathlib import Path

from migrator._errors import PausedError
from migrator.sandbox import _group_example as example
from migrator.sandbox._sandbox import Sandbox
from migrator.sandbox._telling import REPORTS, heading, migrate, plain_plan

_LAG = 20


def tell(sandbox: Sandbox, folder: Path) -> dict[str, str]:
    """Returns what is worth a look, by its path in the folder."""
    program, run = folder / "monitoring", ("run", "playbook.yaml", "--yes", *REPORTS)
    heading(f"Building the example in {folder}: Terraform makes six services' groups, and Pulumi five canaries")
    example.copy_example(folder)
    example.build_conflict(sandbox, folder)
    _show_canaries(sandbox)

    heading("The conflict: a plain `terraform plan` would shut the canaries out of all six, and destroy nothing")
    _show(plain_plan(sandbox, folder, expected_code=2), r"# \S+ will|^Plan:")

    heading("Pulumi is stuck too: `refresh` meets a provider's bug, and `up` the canary in ERROR")
    for command in (("refresh", "--preview-only"), ("up", "--yes", "--skip-preview")):
        result = sandbox.pulumi(program, *command, check=False)
        print(f"$ pulumi {command[0]}")
        _show(dict.fromkeys(result.stdout.splitlines()), r"^\s+error: .*(provider has a bug|ConflictException)")

    heading("The rehearsal, which writes nothing")
    migrate(sandbox, folder, "plan", "playbook.yaml", "--report", "reports/plan.md")

    heading("Terraform makes a new group, and opens the services to both")
    migrate(sandbox, folder, *run, expected_code=PausedError.exit_code)

    heading("A person has the program retain the old group, and the run goes on")
    example.retain_in_program(folder)
    migrate(sandbox, folder, *run, expected_code=PausedError.exit_code)

    heading(f"A person drops it from the program, and widens the role. For one canary, IAM lags by {_LAG} s")
    example.drop_from_program(folder)
    sandbox.faults(iam_lag=_LAG)
    migrate(sandbox, folder, *run)

    heading("A plain `terraform plan` and `pulumi preview`, afterwards")
    _show(plain_plan(sandbox, folder, expected_code=0), "^No changes")
    _show(sandbox.pulumi(program, "preview", "--expect-no-changes").stdout.splitlines(), "unchanged")
    _show_canaries(sandbox)
    return {
        "reports": "Reports",
        "infra/canaries.tf": "The new group",
        "infra/services.tf": "Its rules on the services",
    }


def _show_canaries(sandbox: Sandbox) -> None:
    for canary in sandbox.client("synthetics").describe_canaries()["Canaries"]:
        print(f"{canary['Name']:<13}{canary['Status']['State']:<9}in {canary['VpcConfig']['SecurityGroupIds'][0]}")


def _show(lines: Iterable[str], pattern: str) -> None:
    for line in lines:
        if re.search(pattern, line):
            print(line.strip())
