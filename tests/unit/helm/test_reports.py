"""A project's refusal of the sync is known beforehand."""

from migrator._owners.argocd.admission import forbidden
from migrator._owners.argocd.api import IN_CLUSTER, Application
from migrator._system.kubernetes_objects import Ref


def test_project_that_would_refuse_the_sync_is_known_beforehand():
    application = Application(
        {"spec": {"source": {"repoURL": "a"}, "destination": {"server": IN_CLUSTER, "namespace": "shop"}}}
    )
    refs = [Ref("Secret", "shop", "a"), Ref("Role", "other", "a", "rbac"), Ref("ClusterRole", "", "a", "rbac")]
    anything = [{"group": "*", "kind": "*"}]
    wide = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}
    wide |= {"clusterResourceWhitelist": anything}

    def refused(**limits):
        return list(forbidden(wide | limits, application, refs))

    assert refused() == []
    narrow = [{"server": "https://other", "namespace": "shop"}]
    assert refused(destinations=narrow) == ["the namespace other", f"the cluster {IN_CLUSTER}"]
    assert refused(namespaceResourceWhitelist=[{"group": "", "kind": "*"}]) == ["the kind Role"]
    assert refused(clusterResourceBlacklist=anything) == ["the kind ClusterRole"]
