"""The demo of `helm-to-argocd`."""

from pathlib import Path

from migrator._errors import StepFailed
from migrator.sandbox._argocd import ARGO, ArgoCd
from migrator.sandbox._helm_example import copy_example, install, workload
from migrator.sandbox._sandbox import Sandbox
from migrator.sandbox._telling import REPORTS, heading, migrate, plain_plan


def tell(sandbox: Sandbox, folder: Path) -> dict[str, str]:
    """Returns what is worth a look, by its path in the folder."""
    heading(f"Building the example in {folder}: Terraform installs a chart, in a cluster with the real Argo CD")
    with ArgoCd() as argocd:
        copy_example(sandbox, argocd, folder)
        install(sandbox, folder)
        before, started = workload(argocd), list(argocd.kubelet.started)
        print("\n".join(before))

        heading("Who owns what")
        migrate(sandbox, folder, "audit")

        heading("The rehearsal, which writes nothing")
        migrate(sandbox, folder, "plan", "playbook.yaml", "--report", "reports/plan.md")

        heading("The handover")
        migrate(sandbox, folder, "run", "playbook.yaml", "--yes", *REPORTS)

        heading("A plain `terraform plan`, and what the cluster says")
        print(next(line for line in plain_plan(sandbox, folder, 0) if line.startswith("No changes")))
        status = argocd.cluster.call("GET", f"{ARGO}/applications/storefront")["status"]
        print(f"The Application is {status['sync']['status']} and {status['health']['status']}.")
        if (workload(argocd), argocd.kubelet.started) != (before, started):
            raise StepFailed("the handover has changed the workload")
        print(f"All {len(before)} objects have the UID and content that they had, and no Pod has been started.")
    return {"reports": "Reports", "apps/storefront.yaml": "The Application"}
