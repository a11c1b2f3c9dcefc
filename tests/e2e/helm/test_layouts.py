"""Set-ups beyond the example's: several sources, an app-of-apps, a second cluster, an older provider."""

import json
import re
from pathlib import Path

import pytest
from support import assert_ok, blocker, edited, write

import migrator
from migrator._system import go_yaml
from migrator.sandbox._argocd import ARGO, ArgoCd
from migrator.sandbox._examples import PAYMENT_KEY
from migrator.sandbox._programs import install_programs

pytestmark = pytest.mark.sweep


def test_chart_with_its_values_in_a_second_source(shop):
    shop.install()
    assert_ok(migrator.prepare("playbook.yaml"))
    manifest = shop.manifest()
    chart = manifest["spec"].pop("source")
    values = shop.repository_with("prod.yaml", chart["helm"].pop("values")) | {"ref": "values"}
    chart["helm"]["valueFiles"] = ["$values/prod.yaml"]
    manifest["spec"]["sources"] = [chart, values]
    write(shop.file, go_yaml.dump(manifest))
    with edited(shop.file, "prod.yaml", "staging.yaml"):
        assert "have no file $values/staging.yaml" in blocker(migrator.plan("playbook.yaml"))
    with edited(shop.file, "$values/prod.yaml", "values.yaml"):
        assert "data.greeting" in blocker(migrator.plan("playbook.yaml"))

    assert_ok(migrator.run("playbook.yaml"))

    assert (shop.standing(), shop.is_untouched(), shop.is_clean()) == (("Synced", "Healthy"), True, True)
    assert shop.applications()["storefront"]["spec"]["sources"] == [chart, values]


def test_rollback_is_refused_while_an_app_of_apps_holds_the_application(shop):
    shop.install()
    assert_ok(migrator.run("playbook.yaml"))
    source = shop.repository_with("apps/storefront.yaml", shop.file.read_text()) | {"path": "apps"}
    spec = {"project": "default", "source": source, "destination": {"name": "in-cluster", "namespace": "argocd"}}
    shop.call("POST", f"{ARGO}/applications", shop.manifest() | {"metadata": {"name": "all"}, "spec": spec})
    shop.sync(spec, "all")
    code = shop.main.read_text()

    assert "belongs to the Application all" in blocker(migrator.rollback("playbook.yaml"))

    assert (shop.main.read_text(), shop.helm("list", "--short").stdout, shop.is_untouched()) == (code, "", True)
    untracked = {"metadata": {"annotations": {"argocd.argoproj.io/tracking-id": None}}}
    shop.call("PATCH", f"{ARGO}/applications/storefront", untracked)
    assert_ok(migrator.rollback("playbook.yaml"))
    assert (list(shop.applications()), shop.is_untouched(), shop.is_clean()) == (["all"], True, True)


def test_argocd_in_another_cluster_takes_the_release_and_gives_it_back(shop, argocd):
    shop.install()
    access, url = json.loads(Path("kubeconfig").read_text()), argocd.cluster.host
    tls = {"caData": access["clusters"][0]["cluster"]["certificate-authority-data"]}
    config = json.dumps({"bearerToken": access["users"][0]["user"]["token"], "tlsClientConfig": tls})
    metadata = {"name": "shop", "labels": {"argocd.argoproj.io/secret-type": "cluster"}}
    with ArgoCd(peer=argocd) as hub:
        hub.cluster.write_kubeconfig(Path("hub"))
        there = {"argocd_kubernetes": {"config_path": "hub"}}
        assert "the release is in another" in blocker(migrator.plan(shop.playbook(**there)))
        assert "knows no cluster" in blocker(migrator.plan(shop.playbook(**there, destination=url)))
        secret = {"metadata": metadata, "stringData": {"name": "shop", "server": url, "config": config}}
        hub.cluster.call("POST", "/api/v1/namespaces/argocd/secrets", secret)

        assert_ok(migrator.run("playbook.yaml"))

        (application,) = hub.cluster.call("GET", f"{ARGO}/applications")["items"]
        assert [application["status"][each]["status"] for each in ("sync", "health")] == ["Synced", "Healthy"]
        assert (shop.applications(), shop.is_untouched(), shop.is_clean()) == ({}, True, True)
        assert "tracking-id" in json.dumps(shop.get("services"))
        assert_ok(migrator.rollback("playbook.yaml"))
        assert hub.cluster.call("GET", f"{ARGO}/applications")["items"] == []
    assert "tracking-id" not in json.dumps(shop.get("services"))
    assert (shop.helm("list", "--short").stdout, shop.is_untouched(), shop.is_clean()) == ("storefront\n", True, True)


@pytest.fixture(scope="session")
def provider_2():
    return install_programs(("terraform-provider-helm >=2.17,<3",))


def test_release_of_provider_2_moves_and_comes_back(provider_2, shop, sandbox):
    sandbox._add_programs(provider_2)
    write("infra/versions.tf", 'terraform {\n  required_providers {\n    helm = { version = "~> 2.17" }\n  }\n}\n')

    def as_blocks(found):
        entries = re.findall(r"name = (.+?), value = (.+?) }", found[2])
        return "".join(f"  {found[1]} {{\n    name = {name}\n    value = {value}\n  }}\n" for name, value in entries)

    code = shop.main.read_text().replace("kubernetes = {", "kubernetes {")
    shop.main.write_text(re.sub(r"  (set\w*) = \[(.+?)\]\n", as_blocks, code, flags=re.DOTALL))
    shop.install()
    assert "hashicorp/helm v2." in shop("version").stdout

    assert_ok(migrator.run("playbook.yaml"))

    assert (shop.standing(), shop.is_untouched(), shop.is_clean()) == (("Synced", "Healthy"), True, True)
    assert PAYMENT_KEY not in shop.file.read_text()
    assert_ok(migrator.rollback("playbook.yaml"))
    assert (shop.applications(), shop.is_untouched(), shop.is_clean()) == ({}, True, True)
