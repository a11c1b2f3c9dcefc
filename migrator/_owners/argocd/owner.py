"""The Argo CD in one namespace, as an owner."""

from migrator._owners.argocd.api import Application, ArgoCd
from migrator._steps.cluster_owner import ClusterOwner
from migrator._system.kubernetes_objects import Ref
from migrator.sdk import Run


class ArgocdOwner(ClusterOwner):
    tool = "Argo CD"

    namespace: str = "argocd"

    def label(self, run: Run) -> str:
        return self.namespace

    def applications(self, run: Run, required: bool = True) -> list[Application] | None:
        """None if it is not installed, and not required to be."""
        argocd = ArgoCd(self.cluster(run), self.namespace)
        if required:
            argocd.require_installed()
        return list(argocd.applications()) if argocd.is_installed() else None

    def objects(self, run: Run) -> list[Ref]:
        return [ref for each in self.applications(run) or () for ref in each.resources]
