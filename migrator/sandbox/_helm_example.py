"""The example of an application that Terraform has installed with Helm, in a cluster that has Argo CD."""

import json
import shutil
from pathlib import Path
from typing import Any

from migrator._shipping import shipped_playbooks
from migrator.sandbox._argocd import ArgoCd
from migrator.sandbox._sandbox import Sandbox

PAYMENT_KEY = "made-up-for-the-example"
_KINDS = ("api/v1/pods", "api/v1/services", "api/v1/configmaps", "api/v1/secrets")
_MORE_KINDS = ("apis/apps/v1/deployments", "apis/apps/v1/replicasets", "apis/shop.example.com/v1/promotions")


def copy_example(sandbox: Sandbox, argocd: ArgoCd, folder: Path, namespace: str = "shop") -> None:
    shutil.copytree(shipped_playbooks()["helm-to-argocd"] / "example", folder, dirs_exist_ok=True)
    argocd.equip(sandbox)
    argocd.cluster.write_kubeconfig(folder / "kubeconfig")
    argocd.charts.publish(folder / "chart")
    variables = {"chart_repository": argocd.charts.url, "namespace": namespace, "payment_key": PAYMENT_KEY}
    (folder / "infra" / "terraform.tfvars.json").write_text(json.dumps(variables))


def install(sandbox: Sandbox, folder: Path) -> None:
    sandbox.terraform(folder / "infra", "init")
    sandbox.terraform(folder / "infra", "apply", "-auto-approve")


def workload(argocd: ArgoCd, namespace: str = "shop") -> dict[str, Any]:
    """Each object's UID and content, without Helm's own records and the Pods of hooks."""
    found = {}
    for group, _, kind in (each.rpartition("/") for each in (*_KINDS, *_MORE_KINDS)):
        for each in argocd.cluster.call("GET", f"/{group}/namespaces/{namespace}/{kind}")["items"]:
            if not {"owner", "job-name"} & each["metadata"].get("labels", {}).keys():
                content = each.get("data") or each.get("spec")
                found[f"{kind}/{each['metadata']['name']}"] = (each["metadata"]["uid"], content)
    return found
