"""An Argo CD that is too old blocks the handover."""

import pytest
from support import blocker

import migrator


@pytest.mark.sweep
def test_argocd_that_is_too_old_blocks_the_handover(shop):
    shop.install()
    labels, path = {"app.kubernetes.io/component": "application-controller"}, "/apis/apps/v1/namespaces/argocd"
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "argoproj/argocd:v2.7.18"}]}}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": pod}
    shop.call("POST", f"{path}/statefulsets", {"metadata": {"name": "controller", "labels": labels}, "spec": spec})
    try:
        report = migrator.run(shop.playbook())
    finally:
        shop.call("DELETE", f"{path}/statefulsets/controller")
    assert ("is 2.7.18" in blocker(report), "Upgrade it to 2.8" in blocker(report)) == (True, True)
    assert shop.applications() == {}
