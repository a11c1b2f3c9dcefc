"""The demo of `move-state`."""

import shutil
from pathlib import Path

from migrator._errors import StepFailed
from migrator.sandbox._cluster import Cluster
from migrator.sandbox._sandbox import Sandbox
from migrator.sandbox._state_example import WORKSPACES, build_example
from migrator.sandbox._telling import REPORTS, heading, migrate, plain_plan


def tell(sandbox: Sandbox, folder: Path) -> dict[str, str]:
    """Returns what is worth a look, by its path in the folder."""
    heading(f"Building the example in {folder}: a real Kubernetes API server keeps the states of three workspaces")
    with Cluster() as cluster:
        build_example(sandbox, cluster, folder)
        for secret in cluster.call("GET", "/api/v1/namespaces/default/secrets")["items"]:
            print(secret["metadata"]["name"])
        old_branch = shutil.copytree(folder / "infra", folder / ".old-branch")

        heading("The rehearsal, which writes nothing")
        migrate(sandbox, folder, "plan", "playbook.yaml", "--report", "reports/plan.md")

        heading("The move")
        migrate(sandbox, folder, "run", "playbook.yaml", "--yes", *REPORTS)

        heading("A plain `terraform plan` in each workspace, from S3")
        for name in WORKSPACES:
            sandbox.terraform(folder / "infra", "workspace", "select", name)
            print(f"{name}: {next(line for line in plain_plan(sandbox, folder, 0) if line.startswith('No changes'))}")

        heading("A colleague applies from an old branch")
        stale = sandbox.terraform(old_branch, "apply", "-auto-approve", "-lock=false", check=False)
        if not stale.returncode:
            raise StepFailed("the old branch could still apply")
        print(stale.stderr.strip())
    return {"reports": "Reports", "infra/main.tf": "The new backend", "apps/main.tf": "What reads the state"}
