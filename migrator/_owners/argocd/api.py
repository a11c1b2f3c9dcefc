"""Argo CD through its objects in the cluster, with no API server or login of its own."""

import base64
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from migrator._system import go_yaml
from migrator._system.kubernetes import Kubernetes
from migrator._system.kubernetes_objects import Object, Ref, annotations, value_at, varying
from migrator.sdk import BlockedError

IN_CLUSTER = "https://kubernetes.default.svc"
TRACKING = "argocd.argoproj.io/tracking-id"
INSTALLATION = "argocd.argoproj.io/installation-id"
REFRESH = "argocd.argoproj.io/refresh"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
RESPECT_IGNORED = "RespectIgnoreDifferences=true"
# The first whose status says which `ignoreDifferences` it compared by. Before 2.7 a rollback would run delete hooks.
OLDEST = "2.8"


class NotInstalled(BlockedError):
    """The namespace has no Argo CD."""


@dataclass(frozen=True)
class Application:
    """A manifest, or a live one."""

    data: Object

    def _at(self, *path: str) -> Any:
        return value_at(self.data, path)

    @property
    def name(self) -> str:
        return str(self._at("metadata", "name"))

    @property
    def spec(self) -> Object:
        return self._at("spec") or {}

    @property
    def sources(self) -> list[Object]:
        return self.spec.get("sources") or [self.spec.get("source") or {}]

    @property
    def destination(self) -> Object:
        return self.spec.get("destination") or {}

    @property
    def server(self) -> str:
        """Its URL, or else its name."""
        name = self.destination.get("name")
        return str(self.destination.get("server") or (IN_CLUSTER if name == "in-cluster" else name)).rstrip("/")

    @property
    def options(self) -> list[str]:
        return self._at("spec", "syncPolicy", "syncOptions") or []

    @property
    def automation(self) -> Object | None:
        automated = self._at("spec", "syncPolicy", "automated")
        return None if automated is None or automated.get("enabled") is False else automated

    @property
    def manual_spec(self) -> Object:
        spec: Object = json.loads(json.dumps(self.spec))
        (spec.get("syncPolicy") or {}).pop("automated", None)
        return spec

    @property
    def finalizers(self) -> list[str]:
        return self._at("metadata", "finalizers") or []

    def release_name(self, source: Object) -> str:
        return str(value_at(source, ("helm", "releaseName")) or self.name)

    def is_for(self, namespace: str, release: str) -> bool:
        names = {self.release_name(each) for each in self.sources}
        return self.destination.get("namespace") == namespace and release in names

    def has_sources_of(self, other: "Application") -> bool:
        def places(application: Application) -> set[tuple[str, str]]:
            return {
                (plain_url(e.get("repoURL", "")), e.get("chart") or e.get("path") or "") for e in application.sources
            }

        return places(self) == places(other)

    def says_the_same_as(self, other: "Application") -> bool:
        return not varying(self.manual_spec, other.manual_spec)

    @property
    def sync_status(self) -> str:
        return self._at("status", "sync", "status") or "Unknown"

    @property
    def health(self) -> str:
        return self._at("status", "health", "status") or "Unknown"

    @property
    def is_compared(self) -> bool:
        """Whether its status is about its present spec."""
        compared = self._at("status", "sync", "comparedTo")
        ignored = [each.get("ignoreDifferences") for each in (compared or {}, self.spec)]
        is_current = bool(self.errors or (self._at("status", "sync") and not varying(*ignored)))
        return is_current and REFRESH not in annotations(self.data)

    @property
    def revisions(self) -> Object:
        """Those that were compared."""
        return {name: found for name in ("revision", "revisions") if (found := self._at("status", "sync", name))}

    @property
    def phase(self) -> str:
        """Of its last sync."""
        return "Running" if self.data.get("operation") else self._at("status", "operationState", "phase") or ""

    @property
    def marks(self) -> set[str]:
        """What its last sync was given as `info`."""
        operation = self.data.get("operation") or self._at("status", "operationState", "operation") or {}
        return {each["value"] for each in operation.get("info") or []}

    @property
    def outcome(self) -> str:
        return self._at("status", "operationState", "message") or ""

    @property
    def errors(self) -> list[str]:
        conditions = self._at("status", "conditions") or []
        grave = (each for each in conditions if each["type"].endswith(("Error", "SharedResourceWarning")))
        return [f"{each['type']}: {each['message'][:400]}" for each in grave]

    @property
    def resources(self) -> dict[Ref, str]:
        """With the sync status of each."""
        return {
            Ref(e["kind"], e.get("namespace", ""), e["name"], e.get("group", ""), e["version"]): (
                "Extraneous" if e.get("requiresPruning") else e.get("status", "Unknown")
            )
            for e in self._at("status", "resources") or []
            if not e.get("hook")
        }


def plain_url(url: str) -> str:
    return url.removeprefix("oci://").rstrip("/").removesuffix(".git").lower()


def tracker_of(found: Object) -> str:
    """The Application that an object's annotation gives it to. One that was copied from another object gives none."""
    application, _, rest = annotations(found).get(TRACKING, "").partition(":")
    is_own = f"/{found['kind']}:" in rest and rest.endswith(f"/{found['metadata']['name']}")
    return application.rpartition("_")[2] if is_own else ""


def untrack(application: str, found: Object) -> None:
    if tracker_of(found) == application:
        kept = annotations(found).items()
        found["metadata"]["annotations"] = {k: v for k, v in kept if k not in (TRACKING, INSTALLATION, LAST_APPLIED)}


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


class ArgoCd:
    def __init__(self, cluster: Kubernetes, namespace: str) -> None:
        self.cluster = cluster
        self.namespace = namespace
        self._path = f"/apis/argoproj.io/v1alpha1/namespaces/{namespace}"

    def _settings(self) -> Object | None:
        return self.cluster.call("GET", f"/api/v1/namespaces/{self.namespace}/configmaps/argocd-cm", refusals=(404,))

    def is_installed(self) -> bool:
        return bool(self._settings()) and ("argoproj.io", "v1alpha1", "Application") in self.cluster.kinds

    def require_installed(self) -> None:
        if not self.is_installed():
            raise NotInstalled(
                f"there is no Argo CD in the namespace {self.namespace} of {self.cluster.host}",
                "Install it first, or say where it is with `argocd_namespace` and `argocd_kubernetes` in the playbook.",
            )

    def version(self) -> str:
        """By the tag of its controller's image. Empty if that may not be read, or names no release."""
        workloads: list[Object] = []
        for kind in ("statefulsets", "deployments"):
            with suppress(BlockedError):
                path = f"/apis/apps/v1/namespaces/{self.namespace}/{kind}"
                workloads += self.cluster.items(path, "app.kubernetes.io/component=application-controller")
        images = [each["image"] for one in workloads for each in one["spec"]["template"]["spec"]["containers"]]
        tags = [match[1] for each in images if (match := re.search(r"(?:^|/)argo-?cd:v?(\d+\.\d+\.\d+)", each))]
        return min(tags, key=_numbers, default="")

    def require_supported(self) -> str:
        """Returns its version, if that is known."""
        if (version := self.version()) and _numbers(version) < _numbers(OLDEST):
            raise BlockedError(
                f"Argo CD in {self.namespace} is {version}, which is too old to prove that a sync changes nothing",
                f"Upgrade it to {OLDEST} or later.",
            )
        return version

    def tracking_label(self) -> str:
        given = value_at(self._settings(), ("data", "application.instanceLabelKey"))
        return str(given or "app.kubernetes.io/instance")

    def tracks_by_label(self) -> bool:
        """False where it is left to the default, which depends on the version."""
        return "label" in str(value_at(self._settings(), ("data", "application.resourceTrackingMethod")))

    def project(self, name: str) -> Object | None:
        return self.cluster.call("GET", f"{self._path}/appprojects/{name}", refusals=(404,))

    def global_projects(self) -> list[Object]:
        """The entries of that setting, each with a `projectName` and a `labelSelector`."""
        text = value_at(self._settings(), ("data", "globalProjects")) or ""
        with suppress(BlockedError):
            # Argo CD too goes on without a setting that it cannot read.
            for entries in go_yaml.load_all(text, "globalProjects"):
                return [each for each in entries if isinstance(each, dict)] if isinstance(entries, list) else []
        return []

    def registered(self, kinds: str, *keys: str) -> list[dict[str, str]] | None:
        """These settings of each of its clusters or repositories. None if their Secrets may not be read."""
        selector = f"argocd.argoproj.io/secret-type in ({kinds})"
        try:
            secrets = list(self.cluster.items(f"/api/v1/namespaces/{self.namespace}/secrets", selector))
        except BlockedError:
            return None
        return [
            {key: base64.b64decode(each.get("data", {}).get(key, "")).decode().strip() for key in keys}
            for each in secrets
        ]

    def applications(self) -> Iterator[Application]:
        return map(Application, self.cluster.items(f"{self._path}/applications"))

    def application(self, name: str) -> Application | None:
        found = self.cluster.call("GET", f"{self._path}/applications/{name}", refusals=(404,))
        return Application(found) if found else None

    def create(self, wanted: Application, spec: Object) -> None:
        """Without finalizers, so that deleting it meanwhile deletes nothing else."""
        metadata = {k: v for k, v in wanted.data["metadata"].items() if k in ("name", "labels", "annotations")}
        kind = {key: wanted.data[key] for key in ("apiVersion", "kind")}
        self.cluster.call("POST", f"{self._path}/applications", kind | {"metadata": metadata, "spec": spec})

    def update(self, name: str, change: Callable[[Object], object]) -> Application | None:
        found = self.cluster.update(f"{self._path}/applications/{name}", change)
        return Application(found) if found else None

    def refresh(self, name: str, **fields: Object) -> None:
        """Have it compared again, after setting these fields."""

        def change(found: Object) -> None:
            found.update(fields)
            found["metadata"].setdefault("annotations", {})[REFRESH] = "normal"

        self.update(name, change)

    def enable(self, wanted: Application) -> None:
        def change(found: Object) -> None:
            found["spec"] = wanted.spec
            found["metadata"]["finalizers"] = list(dict.fromkeys([*Application(found).finalizers, *wanted.finalizers]))

        self.update(wanted.name, change)

    def restore(self, saved: Application) -> None:
        def change(found: Object) -> None:
            found["spec"], found["metadata"]["finalizers"] = saved.spec, saved.finalizers

        self.update(saved.name, change)

    def freeze(self, name: str) -> Application | None:
        """Without this, deleting it would run the chart's delete hooks, even with no cascade."""

        def change(found: Object) -> None:
            found["metadata"].pop("finalizers", None)
            found["metadata"].setdefault("annotations", {})["argocd.argoproj.io/skip-reconcile"] = "true"

        return self.update(name, change)

    def delete_alone(self, name: str) -> None:
        while frozen := self.freeze(name):
            # A reconciliation that was under way may have put a finalizer back.
            terms = {"preconditions": {"resourceVersion": frozen.data["metadata"]["resourceVersion"]}}
            if self.cluster.call("DELETE", f"{self._path}/applications/{name}", terms, (404, 409)):
                return
