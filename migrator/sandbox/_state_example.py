"""The example of a state that is kept in the cluster, in three workspaces."""

import shutil
from pathlib import Path

from migrator._shipping import shipped_playbooks
from migrator.sandbox._cluster import Cluster
from migrator.sandbox._sandbox import Sandbox

BUCKET = "shop-terraform-state"
WORKSPACES = ("default", "staging", "prod")


def build_example(sandbox: Sandbox, cluster: Cluster, folder: Path) -> None:
    shutil.copytree(shipped_playbooks()["move-state"] / "example", folder, dirs_exist_ok=True)
    cluster.write_kubeconfig(folder / "kubeconfig")
    sandbox.client("s3").create_bucket(Bucket=BUCKET)
    sandbox.terraform(folder / "infra", "init")
    for name in WORKSPACES:
        sandbox.terraform(folder / "infra", "workspace", "select", "-or-create", name)
        sandbox.terraform(folder / "infra", "apply", "-auto-approve")
