"""What an AppProject allows once Argo CD has added its scoped repositories and clusters, and its global projects."""

from collections.abc import Mapping

from migrator._owners.argocd.api import ArgoCd
from migrator._system.kubernetes_objects import Object

_INHERITED = (
    "sourceRepos",
    "destinations",
    "clusterResourceWhitelist",
    "clusterResourceBlacklist",
    "namespaceResourceWhitelist",
    "namespaceResourceBlacklist",
)


def effective_spec(argocd: ArgoCd, project: Object) -> Object:
    name, labels = project["metadata"]["name"], project["metadata"].get("labels") or {}
    specs = [project.get("spec") or {}, _scoped_to(argocd, name)]
    for entry in argocd.global_projects():
        other = entry.get("projectName")
        if other and other != name and selects(entry.get("labelSelector") or {}, labels):
            specs.append((argocd.project(other) or {}).get("spec") or {})
    return {key: [item for spec in specs for item in spec.get(key) or []] for key in _INHERITED}


def _scoped_to(argocd: ArgoCd, project: str) -> Object:
    repositories = argocd.registered("repository", "project", "url")
    clusters = argocd.registered("cluster", "project", "server", "namespaces")
    if repositories is None or clusters is None:
        # Any might be scoped to it. Argo CD's own comparison decides, before the sync.
        return {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}
    return {
        "sourceRepos": [each["url"] for each in repositories if each["project"] == project],
        "destinations": [
            {"server": each["server"].rstrip("/"), "namespace": namespace.strip()}
            for each in clusters
            if each["project"] == project
            for namespace in (each["namespaces"] or "*").split(",")
        ],
    }


def selects(selector: Object, labels: Mapping[str, str]) -> bool:
    """A Kubernetes label selector. An empty one selects everything."""

    def holds(term: Object) -> bool:
        value, values = labels.get(term.get("key", "")), term.get("values") or []
        outcomes = {"In": value in values, "NotIn": value not in values}
        outcomes |= {"Exists": value is not None, "DoesNotExist": value is None}
        return outcomes.get(term.get("operator", ""), False)

    has_labels = all(labels.get(key) == value for key, value in (selector.get("matchLabels") or {}).items())
    return has_labels and all(map(holds, selector.get("matchExpressions") or []))
