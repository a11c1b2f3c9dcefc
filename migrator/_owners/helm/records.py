"""Helm's records of a release: a Secret for each revision."""

import base64
import gzip
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from migrator._owners.helm.chart import Rendering
from migrator._system.kubernetes import Kubernetes
from migrator._system.kubernetes_objects import Object
from migrator.sdk import BlockedError

# Helm takes over no object on which this names another release.
OWNER = "meta.helm.sh/release-name"


@dataclass(frozen=True)
class Record:
    name: str
    namespace: str
    revision: int
    status: str
    chart: str
    version: str
    first_deployed: int
    values: dict[str, Any]
    # With its hooks.
    manifest: str
    # The chart's own templates and other files, and its `values.yaml`.
    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    defaults: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, secret: Object) -> "Record":
        try:
            packed = base64.b64decode(base64.b64decode(secret["data"]["release"]))
            data = json.loads(gzip.decompress(packed) if packed.startswith(b"\x1f\x8b") else packed)
            about, info = data["chart"]["metadata"], data["info"]
            began = int(datetime.fromisoformat(re.sub(r"\.\d+", "", info["first_deployed"])).timestamp())
            place = (data["name"], data["namespace"], data["version"], info["status"])
            parts = [data.get("manifest") or "", *(each["manifest"] for each in data.get("hooks") or [])]
            chart, values = data["chart"], data.get("config") or {}
            stored = [*(chart.get("templates") or []), *(chart.get("files") or [])]
            files = {each["name"]: base64.b64decode(each.get("data") or "") for each in stored}
            content = (values, "\n---\n".join(parts), files, chart.get("values") or {})
            return cls(*place, about["name"], about["version"], began, *content)
        except (LookupError, TypeError, ValueError, OSError, EOFError, zlib.error):
            raise BlockedError(
                f"Helm's record {secret['metadata']['name']} is damaged", "Check that `helm history` can read it."
            ) from None

    def require_deployed(self) -> None:
        if self.status == "deployed":
            return
        remedy = "Put the cause right, and apply it again with Terraform."
        if self.status.startswith("pending"):
            remedy = "Wait for the apply or the `helm` command that is at work on it."
        if self.revision > 1:
            remedy += (
                f" If none is at work, `helm rollback {self.name} -n {self.namespace}` goes back one revision, "
                "which may restart Pods and run hooks."
            )
        raise BlockedError(
            f"revision {self.revision} of the release {self.namespace}/{self.name} is {self.status}", remedy
        )

    def installed(self, cluster: Kubernetes) -> Rendering:
        return Rendering().add(self.manifest, self.namespace, cluster)


def secrets_path(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/secrets"


def record_secrets(cluster: Kubernetes, namespace: str, name: str) -> list[Object]:
    """The oldest first."""
    found: Iterator[Object] = cluster.items(secrets_path(namespace), f"owner=helm,name={name}")
    whole = ({"apiVersion": "v1", "kind": "Secret", **each} for each in found)
    return sorted(whole, key=lambda each: int(each["metadata"]["labels"].get("version", 0)))


def latest_record(cluster: Kubernetes, namespace: str, name: str) -> Record | None:
    return Record.of(secrets[-1]) if (secrets := record_secrets(cluster, namespace, name)) else None
