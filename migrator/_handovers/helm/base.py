"""What the steps of a Helm handover have in common."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from migrator._hcl.literals import literal_settings
from migrator._owners.argocd.api import Application, ArgoCd
from migrator._owners.argocd.manifests import KubernetesName, Release
from migrator._owners.argocd.steps import unblocked
from migrator._owners.terraform.root import Root
from migrator._owners.terraform.steps.base import TerraformStep
from migrator._system.kubernetes import Kubernetes, UnusableSettings, with_variables
from migrator.sdk import Model, Needed, Run


class ClusterAccess(Model):
    config_path: Path | None = None
    config_context: str | None = None


def open_cluster(run: Run, root: Root | None, access: ClusterAccess | None = None) -> Kubernetes:
    """As given; else as the root's provider has it, where that is plain to read; else as kubectl would."""
    variables = os.environ | (root.spec.env if root else {})
    settings = access.model_dump(mode="json", exclude_none=True) if access else {}
    if root and not settings:
        providers = root.module().blocks("provider", "helm")
        written = literal_settings(providers[0]).get("kubernetes") if len(providers) == 1 else None
        is_whole = isinstance(written, dict) and written.keys() & {"config_path", "config_paths"}
        settings = with_variables(written if isinstance(written, dict) and is_whole else {}, variables)
    if not settings.keys() & {"config_path", "config_paths", "host", "in_cluster_config"}:
        settings["config_paths"] = (variables.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    folder = root.folder if root else run.folder

    def connect() -> Kubernetes:
        try:
            return Kubernetes(settings, folder, run.scratch, read_only=run.mode != "run")
        except UnusableSettings as error:
            error.remedy += " A playbook names its cluster with `kubernetes: {config_path, config_context}`."
            raise

    return run.shared((Kubernetes, repr(settings), folder), connect)


class ClusterStep(TerraformStep):
    kubernetes: ClusterAccess | None = Field(
        default=None, exclude=True, description="The releases' cluster, as `{config_path, config_context}`."
    )
    argocd_kubernetes: ClusterAccess | None = Field(
        default=None, exclude=True, description="Argo CD's cluster, if it is another."
    )
    argocd_namespace: KubernetesName = Field(default="argocd", description="Where Argo CD is installed.")

    def _cluster(self, run: Run) -> Kubernetes:
        return open_cluster(run, self._root(run), self.kubernetes)

    def _argocd(self, run: Run) -> ArgoCd:
        cluster = open_cluster(run, self._root(run), self.argocd_kubernetes or self.kubernetes)
        return ArgoCd(cluster, self.argocd_namespace)

    def target_identity(self, run: Run) -> dict[str, str]:
        return super().target_identity(run) | {"cluster": self._cluster(run).identity}


class ReleasesStep(ClusterStep):
    outputs: ClassVar[Mapping[str, str] | None] = {}

    releases: list[Release] = Field(description="The output `releases` of `helm.survey`.")

    def _unblocked(self, run: Run) -> list[Release]:
        return unblocked(run, self.releases)


@dataclass(frozen=True, kw_only=True)
class ReleasesDue(Needed):
    releases: list[Release]


@dataclass(frozen=True, kw_only=True)
class ManifestsDue(Needed):
    manifests: list[Application]
