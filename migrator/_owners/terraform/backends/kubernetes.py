"""State in Secrets, as gzip in chunks, locked by a Lease."""

import base64
import gzip
import json
import re
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

from migrator._owners.terraform.backends.base import FENCE_PREFIX, Backend, LockInfo, Stored, lock_info
from migrator._system.kubernetes import Kubernetes
from migrator.sdk import BlockedError, fault_point

# With either, only Terraform knows how to reach the cluster.
BEYOND_US = ("config_context_auth_info", "config_context_cluster", "username")
_CHUNK = 1 << 20
_LOCK_INFO = "app.terraform.io/lock-info"
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?")
_LEASES = "leases.coordination.k8s.io"


class KubernetesBackend(Backend):
    def __init__(self, cluster: Kubernetes, settings: Mapping[str, Any]) -> None:
        self.cluster = cluster
        self._suffix = str(settings["secret_suffix"])
        self._namespace = settings.get("namespace") or "default"
        self._own_labels = {name: str(value) for name, value in (settings.get("labels") or {}).items()}
        self._secrets = f"/api/v1/namespaces/{self._namespace}/secrets"
        self._leases = f"/apis/coordination.k8s.io/v1/namespaces/{self._namespace}/leases"

    def _name(self, workspace: str, part: int = 0) -> str:
        return f"tfstate-{workspace}-{self._suffix}" + (f"-part-{part}" if part else "")

    def _labels(self, workspace: str | None) -> dict[str, str]:
        own = {"tfstate": "true", "tfstateSecretSuffix": self._suffix}
        if workspace is None:
            return own
        return own | {"tfstateWorkspace": workspace, "app.kubernetes.io/managed-by": "terraform", **self._own_labels}

    def place(self, workspace: str) -> str:
        return f"secret {self._namespace}/{self._name(workspace)} at {self.cluster.host.partition('://')[2]}"

    def _list(self, labels: Mapping[str, str]) -> Iterator[dict[str, Any]]:
        return self.cluster.items(self._secrets, ",".join(map("=".join, labels.items())))

    def workspaces(self) -> list[str]:
        names = {
            each["metadata"]["labels"].get("tfstateWorkspace", "default") for each in self._list(self._labels(None))
        }
        return ["default", *sorted(names - {"default"})]

    def refuse_name(self, workspace: str) -> None:
        if not _NAME.fullmatch(self._suffix) or re.search(r"-\d+$", self._suffix):
            raise BlockedError(
                f"Terraform does not take the `secret_suffix` {self._suffix}",
                "Use lower case letters, digits and hyphens, and do not end it in a hyphen and a number.",
            )
        if not _NAME.fullmatch(workspace):
            raise BlockedError(
                f"a Secret cannot be named for the workspace {workspace}",
                "Rename that workspace first: up to 63 lower case letters, digits, dots and hyphens.",
            )

    def read(self, workspace: str) -> Stored | None:
        own = self._labels(None) | {"tfstateWorkspace": workspace}
        found = {each["metadata"]["name"]: each for each in self._list(own)}
        pattern = re.compile(rf"{re.escape(self._name(workspace))}(?:-part-(\d+))?")
        strays = [name for name in found if not pattern.fullmatch(name)]
        strays += [
            n for n, each in found.items() if not self._labels(workspace).items() <= each["metadata"]["labels"].items()
        ]
        if not found and self.cluster.call("GET", f"{self._secrets}/{self._name(workspace)}", refusals=(404,)):
            strays.append(self._name(workspace))
        if strays:
            raise BlockedError(
                f"the Secret {self._namespace}/{strays[0]} has a state's name or labels, but not both as configured. "
                "Terraform wipes a state over that",
                "Take the labels off a copy, or correct the backend's `labels`. Run no `terraform init` before that.",
            )
        numbered = {int(match[1] or 0): each for name, each in found.items() if (match := pattern.fullmatch(name))}
        if not numbered:
            return None
        packed = b"".join(base64.b64decode(numbered[n].get("data", {}).get("tfstate", "")) for n in sorted(numbered))
        return Stored(_unpacked(packed), {n: each["metadata"]["resourceVersion"] for n, each in numbered.items()})

    def write(self, workspace: str, content: bytes, over: Stored | None) -> bool:
        """The first chunk decides. Until the last is there, Terraform cannot read the state, and so fails."""
        packed, versions = gzip.compress(content, 6, mtime=0), over.version if over else {}
        chunks = [packed[start : start + _CHUNK] for start in range(0, len(packed), _CHUNK)]
        for part, chunk in enumerate(chunks):
            if not self._put(workspace, part, chunk, versions.get(part)):
                return False
            fault_point("chunk written")
        self._delete_parts(workspace, [part for part in versions if part >= len(chunks)])
        return True

    def settle(self, workspace: str, stored: Stored) -> None:
        if stored.content.startswith(FENCE_PREFIX):
            self._delete_parts(workspace, [part for part in stored.version if part])

    def _put(self, workspace: str, part: int, chunk: bytes, version: str | None) -> bool:
        name = self._name(workspace, part)
        metadata = {"name": name, "labels": self._labels(workspace), "annotations": {"encoding": "gzip"}}
        secret = {"metadata": metadata | ({"resourceVersion": version} if version else {}), "type": "Opaque"}
        place = ("PUT", f"{self._secrets}/{name}") if version else ("POST", self._secrets)
        return bool(self.cluster.call(*place, secret | {"data": {"tfstate": base64.b64encode(chunk).decode()}}, (409,)))

    def _delete_parts(self, workspace: str, parts: list[int]) -> None:
        for part in sorted(parts, reverse=True):
            self.cluster.call("DELETE", f"{self._secrets}/{self._name(workspace, part)}", refusals=(404,))

    def _lease(self, workspace: str) -> dict[str, Any] | None:
        return self.cluster.call("GET", f"{self._leases}/lock-{self._name(workspace)}", refusals=(404,))

    def holder(self, workspace: str) -> LockInfo | None:
        lease = self._lease(workspace)
        if not (lease and (identity := lease.get("spec", {}).get("holderIdentity"))):
            return None
        return {**lock_info(lease["metadata"].get("annotations", {}).get(_LOCK_INFO)), "ID": identity}

    def lock(self, workspace: str, info: LockInfo) -> bool:
        lease, name = self._lease(workspace), f"lock-{self._name(workspace)}"
        if lease and lease.get("spec", {}).get("holderIdentity"):
            return False
        metadata: dict[str, Any] = lease["metadata"] if lease else {"name": name, "labels": self._labels(workspace)}
        metadata["annotations"] = metadata.get("annotations", {}) | {_LOCK_INFO: json.dumps(dict(info))}
        place = ("PUT", f"{self._leases}/{name}") if lease else ("POST", self._leases)
        return bool(self.cluster.call(*place, {"metadata": metadata, "spec": {"holderIdentity": info["ID"]}}, (409,)))

    def unlock(self, workspace: str, lock_id: str) -> None:
        lease = self._lease(workspace)
        if lease and lease.get("spec", {}).get("holderIdentity") == lock_id:
            lease["metadata"].get("annotations", {}).pop(_LOCK_INFO, None)
            self.cluster.call("PUT", f"{self._leases}/{lease['metadata']['name']}", lease | {"spec": {}})

    def require_writable(self, workspace: str) -> None:
        name = self._name(workspace)
        needed = [("create", "secrets", ""), ("update", "secrets", name), ("delete", "secrets", f"{name}-part-1")]
        for verb, resource, named in [*needed, ("create", _LEASES, ""), ("update", _LEASES, f"lock-{name}")]:
            if not self.cluster.may(verb, resource, self._namespace, named):
                raise BlockedError(
                    f"these credentials may not {verb} {resource} in the namespace {self._namespace}",
                    "Allow that, or use others.",
                )
        may_look = self.cluster.may("get", "namespaces", self._namespace, self._namespace)
        if may_look and not self.cluster.call("GET", f"/api/v1/namespaces/{self._namespace}", refusals=(404,)):
            raise BlockedError(f"the cluster has no namespace {self._namespace}", "Create it first.")


def _unpacked(packed: bytes) -> bytes:
    """What cannot be unpacked whole is given as it is, and so reads as damaged. Bytes after the end are left out."""
    unpacker = zlib.decompressobj(wbits=31)
    try:
        content = unpacker.decompress(packed)
    except zlib.error:
        return packed
    return content if unpacker.eof else packed
