"""A Helm release, as an owner."""

from typing import Self

from migrator._owners.helm.records import Record, latest_record
from migrator._steps.cluster_owner import ClusterOwner
from migrator._system.kubernetes import Kubernetes
from migrator._system.kubernetes_objects import Ref
from migrator.sdk import Run


class HelmOwner(ClusterOwner):
    tool = "Helm"

    name: str

    _record: Record | None = None

    @classmethod
    def of(cls, cluster: Kubernetes, record: Record) -> Self:
        """For a record that has been read already."""
        owner = cls(kubernetes=cluster, namespace=record.namespace, name=record.name)
        owner._record = record
        return owner

    def label(self, run: Run) -> str:
        return f"{self.namespace}/{self.name}"

    def objects(self, run: Run) -> list[Ref]:
        cluster = self.cluster(run)
        record = self._record or latest_record(cluster, self.namespace, self.name)
        return list(record.installed(cluster).objects) if record else []
