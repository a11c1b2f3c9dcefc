"""What a person is told before a handover: every blocker, the harmless values, and each field that is frozen."""

import json
from pathlib import Path

import pytest
from support import assert_ok, blockers, tree, write

import migrator
from migrator.sandbox._examples import PAYMENT_KEY

FILES = """
apiVersion: v1
kind: ConfigMap
metadata:
  name: files
data:
  {{- range $name, $content := .Values.files }}
  {{ $name }}: |
    {{- toYaml $content | nindent 4 }}
  {{- end }}
"""
VALUES = """
greeting: "no"
files:
  server.yaml:
    rootUrl: https://shop.example.com/${namespace}
    protocol: plain-http
  sources.yaml:
    name: metrics
    secureJsonData:
      httpHeaderValue1: bland-tenant
  mail.yaml:
    host: mail.example.com
    login: shop-${key}
  other.yaml:
    credentials:
      label: only-seems-secret
"""


def test_dry_run_shows_harmless_values_and_names_each_frozen_file_with_its_cause(shop):
    write("infra/values.tftpl", VALUES)
    variables = "{ namespace = var.namespace, key = base64encode(var.payment_key) }"
    shop.edit('yamlencode({ greeting = "no", banner = null })', f'templatefile("values.tftpl", {variables})')
    shop.install(files=FILES)
    path = shop.playbook(plain_values=['files."other.yaml".credentials.label'])

    report = assert_ok(migrator.plan(path))

    shown, warnings = report.files[0].diff, " ".join(report.warnings)
    assert "protocol: plain-http" in shown and f"https://shop.example.com/{shop.namespace}" in shown
    assert_ok(migrator.prepare(path))
    written, login = shop.file.read_text(), shop.get("configmaps", "files")["data"]["mail.yaml"].split()[-1]
    assert [each for each in (PAYMENT_KEY, login, "bland-tenant") if each in written + report.to_json()] == []
    assert ("only-seems-secret" in written, "only-seems-secret" in report.to_json()) == (True, False)
    for file, value in (("mail", "login"), ("sources", "secureJsonData.httpHeaderValue1")):
        said = f"(files.{file}\\.yaml.{value}). Argo CD ignores the whole file {file}.yaml"
        assert said in warnings and said in written
    ignored = next(each for each in shop.manifest()["spec"]["ignoreDifferences"] if each["name"] == "files")
    assert ignored["jsonPointers"] == ["/data/mail.yaml", "/data/sources.yaml"]


def said_by(report):
    assert report.exit_code == 3
    return "\n".join(line for each in report.blockers for line in (each.message, *each.details))


@pytest.mark.sweep
def test_all_faults_of_all_releases_come_at_once(shop):
    shop.edit('name             = "storefront"', 'for_each = toset(["a", "b"])\n  name = each.key')
    shop.edit("helm_release.storefront.namespace", 'helm_release.storefront["a"].namespace')
    shop("init")
    shop("apply", "-auto-approve", "-parallelism=1")
    shop.call("PATCH", shop.path("configmaps", "a"), {"data": {"greeting": "by-hand"}})
    shop.call("DELETE", shop.path("services", "a"))
    replacing = {"metadata": {"annotations": {"argocd.argoproj.io/sync-options": "Replace=true"}}}
    shop.call("PATCH", shop.path("services", "b"), replacing)
    shop.add('output "revision" {\n  value = helm_release.storefront["a"].metadata.revision\n}')
    path = shop.playbook(application="apps", project="missing", plain_values=["greting"], sensitive_values=["other"])

    said = said_by(migrator.run(path))

    faults = ["no project missing", "/a: data.greeting", "create objects for a", "sync of b would replace"]
    assert [each for each in (*faults, "the value greting", "the value other") if said.count(each) != 1] == []
    assert "metadata" in said and "has no Application" not in said
    assert said_by(migrator.plan(path)) == said
    assert (shop.applications(), Path("apps").exists()) == ({}, False)

    shop.call("DELETE", shop.path("secrets", "sh.helm.release.v1.a.v1"))
    said = said_by(migrator.run(path))
    assert f"no release {shop.namespace}/a" in said and "sync of b would replace" in said
    write("apps/b.yaml", "a: [\n")
    releases = ["helm_release.storefront", "helm_release.other"]
    said = said_by(migrator.run(shop.playbook(application="apps", release=releases, argocd_namespace="default")))
    faults = ["no resource helm_release.other", "no Argo CD", f"no release {shop.namespace}/a", "not valid YAML"]
    assert [each for each in faults if each not in said] == []


@pytest.mark.sweep
def test_manifest_that_cannot_get_automated_sync_blocks_at_the_start(shop):
    shop.install()
    assert_ok(migrator.prepare(shop.playbook()))
    manifest = shop.manifest()
    manifest["spec"]["syncPolicy"] = {"automated": {"enabled": False}}
    shop.file.write_text(json.dumps(manifest))

    said = said_by(migrator.run(shop.playbook(sync="automated")))

    assert "automated sync cannot be written" in said and "a sync would apply all the same" in said
    assert shop.applications() == {}


def test_what_terraform_would_refuse_blocks_before_the_application_is_made(shop):
    shop.add('output "about" {\n  value = helm_release.storefront.metadata\n  sensitive = true\n}')
    shop.install()
    shop.add('resource "terraform_data" "unrelated" {}')
    path, before = shop.playbook(), tree("infra")

    for command in (migrator.plan, migrator.run):
        found = blockers(command(path))
        assert ["output.about refers to helm_release" in found[0], "terraform_data.unrelated" in found[1]] == [True] * 2
        assert (len(found), shop.applications(), shop.file.exists(), tree("infra")) == (2, {}, False, before)
