"""The demo of `ecs-to-ecspresso`."""

import re
from pathlib import Path

from migrator._errors import StepFailed
from migrator.sandbox._ecs_example import CLUSTER, SERVICE, build_conflict, copy_example
from migrator.sandbox._sandbox import Sandbox
from migrator.sandbox._telling import REPORTS, heading, migrate, plain_plan


def tell(sandbox: Sandbox, folder: Path) -> dict[str, str]:
    """Returns what is worth a look, by its path in the folder."""
    heading(f"Building the example in {folder}: Terraform applies, then two deploys and autoscaling follow")
    copy_example(folder)
    build_conflict(sandbox, folder)
    before = _live(sandbox)
    print(f"ECS runs {before}.")

    heading("The conflict: a plain `terraform plan` would roll production back")
    _show(plain_plan(sandbox, folder, expected_code=2))

    heading("The rehearsal, which writes nothing")
    migrate(sandbox, folder, "plan", "playbook.yaml", "--report", "reports/plan.md")

    heading("The handover")
    migrate(sandbox, folder, "run", "playbook.yaml", "--yes", *REPORTS)

    heading("The same plain `terraform plan`, afterwards")
    _show(plain_plan(sandbox, folder, expected_code=0))
    if _live(sandbox) != before:
        raise StepFailed(f"the service changed, and now runs {_live(sandbox)}")
    print(f"ECS still runs {before}.")
    return {"reports": "Reports", "infra/orders.tf": "Terraform's code", "deploy/orders": "ecspresso's files"}


def _live(sandbox: Sandbox) -> str:
    service = sandbox.client("ecs").describe_services(cluster=CLUSTER, services=[SERVICE])["services"][0]
    return f"revision {service['taskDefinition'].rpartition(':')[2]} with {service['desiredCount']} tasks"


def _show(plan: list[str]) -> None:
    for line in plan:
        if re.match(r"\s*(~ |# \S+ will|Plan:|No changes)", line) and "update in-place" not in line:
            print(re.sub(r"arn:[^\"]*/", "", line))
