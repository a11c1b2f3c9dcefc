"""What Argo CD admits beyond a project's own lists, and its oldest version. The cluster's answers are plain data."""

import base64
import json

import pytest

from migrator import BlockedError
from migrator._owners.argocd.admission import require_admitted
from migrator._owners.argocd.api import Application, ArgoCd
from migrator._system.kubernetes_objects import Ref

REPOSITORY, SERVER = "https://charts.example.com", "https://prod.example.com"
WIDE = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}


class Cluster:
    identity = "one"

    def __init__(self, secrets=(), settings=None, images=(), **projects):
        self.secrets, self.settings, self.images, self.projects = secrets, settings or {}, images, projects

    def call(self, method, path, refusals):
        name = path.rpartition("/")[2]
        if name == "argocd-cm":
            return {"data": self.settings}
        return {"metadata": {"name": name, "labels": {"tier": "prod"}}, "spec": self.projects[name]}

    def items(self, path, selector):
        if path.endswith("statefulsets"):
            return [{"spec": {"template": {"spec": {"containers": [{"image": each} for each in self.images]}}}}]
        if not path.endswith("secrets") or self.secrets is None:
            raise BlockedError("403")
        held = [data for kind, data in self.secrets if kind in selector]
        return [{"data": {key: base64.b64encode(text.encode()) for key, text in each.items()}} for each in held]


def refused(cluster, *refs):
    spec = {"project": "shop", "source": {"repoURL": REPOSITORY}, "destination": {"server": SERVER, "namespace": "a"}}
    try:
        require_admitted(ArgoCd(cluster, "argocd"), cluster, Application({"metadata": {}, "spec": spec}), refs)
    except BlockedError as error:
        return error.details or [error.message]
    return []


@pytest.mark.parametrize(
    ("project", "namespaces", "expected"),
    [
        ("shop", "", []),
        ("shop", "b, a", []),
        ("shop", "b", ["the namespace a"]),
        ("other", "", [f"the repository {REPOSITORY}", "the namespace a"]),
    ],
)
def test_project_allows_the_repositories_and_clusters_that_are_scoped_to_it(project, namespaces, expected):
    secrets = [
        ("repository", {"project": project, "url": REPOSITORY}),
        ("cluster", {"project": project, "server": SERVER, "namespaces": namespaces}),
    ]
    assert refused(Cluster(secrets, shop={})) == expected


def test_what_may_be_scoped_and_cannot_be_read_is_left_to_argocd():
    assert refused(Cluster(None, shop={}), Ref("ClusterRole", "", "a", "rbac")) == ["the kind ClusterRole"]


@pytest.mark.parametrize(
    ("selector", "inherits"),
    [
        ({}, True),
        ({"matchLabels": {"tier": "prod"}}, True),
        ({"matchLabels": {"tier": "dev"}}, False),
        ({"matchExpressions": [{"key": "tier", "operator": "In", "values": ["prod"]}]}, True),
        ({"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["prod"]}]}, False),
        ({"matchExpressions": [{"key": "team", "operator": "DoesNotExist"}]}, True),
        ({"matchExpressions": [{"key": "team", "operator": "Exists"}]}, False),
    ],
)
def test_project_inherits_what_a_global_project_allows_and_denies(selector, inherits):
    settings = {"globalProjects": json.dumps([{"projectName": "common", "labelSelector": selector}])}
    common = WIDE | {"namespaceResourceBlacklist": [{"group": "", "kind": "Secret"}]}
    cluster = Cluster([("cluster", {"server": SERVER})], settings, shop={}, common=common)
    expected = ["the kind Secret"] if inherits else [f"the repository {REPOSITORY}", "the namespace a"]
    assert refused(cluster, Ref("Secret", "a", "a")) == expected


@pytest.mark.parametrize(
    ("images", "version"),
    [
        (["quay.io/argoproj/argocd:v2.8.0", "envoy:1.2.3"], "2.8.0"),
        (["mirror:5000/argo-cd:2.14.1-debian-12"], "2.14.1"),
        (["quay.io/argoproj/argocd@sha256:12"], ""),
    ],
)
def test_version_is_that_of_the_controllers_image(images, version):
    assert ArgoCd(Cluster(images=images), "argocd").require_supported() == version
