"""The base of owners whose claims are objects in a Kubernetes cluster."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

from pydantic import Field, InstanceOf

from migrator._system.kubernetes import Kubernetes
from migrator._system.kubernetes_objects import Ref
from migrator.sdk import Claim, Owner, Run


class ClusterOwner(Owner):
    # Settings as Terraform's providers have them, such as `{config_path, config_context}`. An audit has connected.
    kubernetes: dict[str, Any] | InstanceOf[Kubernetes] = Field(exclude=True, repr=False)
    namespace: str

    def cluster(self, run: Run) -> Kubernetes:
        if isinstance(given := self.kubernetes, Kubernetes):
            return given
        return Kubernetes(given, run.folder, run.scratch, read_only=True)

    @abstractmethod
    def objects(self, run: Run) -> Iterable[Ref]: ...

    def claims(self, run: Run) -> list[Claim]:
        return [Claim(str(ref), ref.kind, f"{ref.namespace}/{ref.name}".lstrip("/")) for ref in self.objects(run)]
