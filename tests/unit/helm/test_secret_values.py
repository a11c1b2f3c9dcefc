"""Which values stay out of an Application, on plain data."""

import json
from pathlib import Path

import pytest
from support import write

from migrator._handovers.helm.secrecy import Evidence, find_secrets
from migrator._handovers.helm.templates import Templates
from migrator._handovers.helm.write import _without_sensitive_variables
from migrator._hcl.tree import Tree
from migrator._owners.terraform.state import Instance, State
from migrator._secrets import Secrets
from migrator._system import go_yaml
from migrator._system.kubernetes_objects import spelt

UNMARKED = Instance("helm_release.a", "helm_release", True, {}, [])


def hidden(text, installed=(), **more):
    (values,) = go_yaml.load_all(text, "")
    return [*map(spelt, find_secrets(values, Evidence(UNMARKED, installed, **more)).hidden)]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (
            "a.yaml: [{url: x, secureJsonData: {httpHeaderValue1: bland}}]",
            "a\\.yaml[0].secureJsonData.httpHeaderValue1",
        ),
        ("secure_settings: {url: 'https://example.com/bland'}", "secure_settings.url"),
        ("secrets: {db: {one: bland}, create: true, name: mine}", "secrets.db.one"),
        ("secrets: [{name: one, value: bland}]", "secrets[0].value"),
        ("credentials: {cloud: 1234, existingSecret: mine}", "credentials.cloud"),
        ("extra: [{stringData: {name: bland}}]", "extra[0].stringData.name"),
        ("extra: [{kind: Secret, metadata: {name: a}, data: {one: YQ==}}]", "extra[0].data.one"),
        ("secretEnv: {DB_NAME: bland}", "secretEnv.DB_NAME"),
        ("envRenderSecret: {MAIL_FROM: bland}", "envRenderSecret.MAIL_FROM"),
        ("apiKeys: {partner: bland}", "apiKeys.partner"),
        ("headers: {Authorization: bland, Accept: any}", "headers.Authorization"),
        ("headers: [{name: Authorization, values: [bland]}, {name: Accept, values: [any]}]", "headers[0].values[0]"),
        ("headers: [{header: Authorization, value: bland}]", "headers[0].value"),
        ("headers: {X-Token: {values: [bland]}}", "headers.X-Token.values[0]"),
        ("a: {headerName: X-Token, headerValue: bland}", "a.headerValue"),
        ("args: [--password, bland, --verbose]", "args[1]"),
    ],
)
def test_bland_value_is_secret_by_what_stands_above_or_beside_it(values, expected):
    assert hidden(values) == [expected]


@pytest.mark.parametrize(
    "values",
    [
        "imagePullSecrets: [{name: registry}]",
        "image: {pullSecrets: [registry]}",
        "admin: {existingSecret: admin-login}",
        "auth: {username: shop, database: orders, secretKeys: {admin: its-key}}",
        "extraSecretMounts: [{name: a, secretName: b, mountPath: /etc/a, defaultMode: 288}]",
        "envFromSecrets: [{name: a, optional: true}]",
        "secretEnv: [{name: A, secretName: b}]",
        "volumes: [{name: a, secret: {secretName: b, defaultMode: 420}}]",
        "credentials: {secretRef: {name: a, namespace: b}}",
        "secret: {annotations: {team: shop}, type: Opaque}",
        "external-secrets: {replicaCount: 2, logLevel: info}",
        "securityContext: {runAsUser: 472}",
        "secureJsonData: {httpHeaderValue1: $TENANT, httpHeaderValue2: '$__file{/etc/tenant}'}",
    ],
)
def test_names_of_secrets_and_lookups_stay_in_the_manifest(values):
    assert hidden(values) == []


@pytest.mark.parametrize(
    ("text", "is_secret"),
    [
        ("datasources:\n  - name: a\n    secureJsonData:\n      httpHeaderValue1: bland\n", True),
        ("{{ if .Values.a }}\nsecureJsonData:\n  one: bland\n{{ end }}\n", True),
        ("a: 1\nb: {secureJsonData: {one: bland}}\n", True),
        ('{"credentials":{"one":"bland"}}', True),
        ("[server]\nport = 1\n[plugin.credentials]\none = bland\n", True),
        ("headers:\n  - name: Authorization\n    value: bland\n", True),
        ("secureJsonData:\n  one: $ONE\nurl: http://a\n", False),
        ("imagePullSecrets:\n  - name: registry\nexistingSecret: mine\n", False),
        ("[server]\nport = 1\n[security]\nadmin_user = a\n", False),
    ],
)
def test_config_file_in_a_value_is_read_for_secrets(text, is_secret):
    assert bool(hidden(json.dumps({"file": text}))) == is_secret


def test_secret_is_hidden_where_it_is_repeated_and_only_the_user_frees_it():
    values = "a.b: {secrets: {one: bland-enough}}\nurl: db/bland-enough"
    assert hidden(values) == ["a\\.b.secrets.one", "url"]
    assert hidden(values, plain=['"a.b".secrets.one']) == []


def test_password_that_is_also_a_name_is_hidden():
    installed = [{"metadata": {"name": "shop"}}, {"kind": "Secret", "data": {"a": "c2hvcA=="}}]
    assert hidden("{adminPassword: shop, nameOverride: shop}", installed) == ["adminPassword"]


def test_harmless_lines_of_a_marked_document_are_shown_and_the_others_masked():
    secrets, document = Secrets(), "greeting: hello\ntenant: bland-enough\n"
    secrets.exempt_lines(document, "+   greeting: hello\n+   tenant: keptInTheCluster")
    secrets.suspect(document)
    assert secrets.redact("greeting: hello, tenant: bland-enough") == "greeting: hello, (secret)"


ROOT = """
variable "open" {}
variable "closed" { sensitive = true }
locals {
  open   = "${var.open}.example.com"
  closed = base64encode(var.closed)
}
"""
CALL = 'templatefile("${path.module}/values.tftpl", { a = %s, b = %s })'


def plain_paths(values, document, template="", module_call=""):
    release = f'resource "helm_release" "a" {{\n  values = [{values}]\n}}\n'
    if module_call:
        write("app/main.tf", 'variable "one" {}\nvariable "two" {}\nvariable "three" { sensitive = true }\n' + release)
    write("main.tf", ROOT + (f'module "app" {{\n  source = "./app"\n{module_call}\n}}\n' if module_call else release))
    write("app/values.tftpl" if module_call else "values.tftpl", template)
    marks = [[{"type": "get_attr", "value": "name"}]]
    instances = [{"attributes": {"address": "db", "name": "x", "result": "y"}, "sensitive_attributes": marks}]
    resources = [{"mode": "managed", "type": "db", "name": "main", "instances": instances}]
    state = State(json.dumps({"version": 4, "resources": resources}).encode(), "")
    tree = Tree(Path.cwd(), Path.cwd(), lambda folder: {each: each.read_bytes() for each in folder.glob("*.tf")})
    address = "module.app.helm_release.a" if module_call else "helm_release.a"
    found = Templates(tree, state).plain_paths(Instance(address, "helm_release", True, {"values": [document]}, []))
    return sorted(map(spelt, found.get(0, ())))


@pytest.mark.parametrize(
    ("expression", "is_plain"),
    [
        *((each, True) for each in ("var.open", "local.open", "db.main.address", "[for x in var.open : { n = x }]")),
        *((each, False) for each in ("var.closed", "local.closed", "sensitive(var.open)", "var.unknown", "var")),
        *((each, False) for each in ("db.main.name", "db.main.result", "db.main", "db.other.address")),
        ("[for x in var.closed : x]", False),
        ("{ (var.closed) = 1 }", False),
    ],
)
def test_variable_of_a_template_is_plain_only_if_all_that_it_is_made_from_is(expression, is_plain):
    found = plain_paths(CALL % (expression, "var.closed"), "one: at-1\ntwo: 2\n", "one: at-${a}\ntwo: ${b}\n")
    assert found == (["one"] if is_plain else [])


@pytest.mark.parametrize(
    ("template", "document", "expected"),
    [
        ("one: |\n  x = ${a}\n  $${y}\ntwo: |\n  x = ${b}\n", "one: |\n  x = 1\n  ${y}\ntwo: |\n  x = 2\n", ["one"]),
        ("one: ${jsonencode(a)}\ntwo: ${jsonencode(b)}\n", "one: {x: [1]}\ntwo: {x: [2]}\n", ["one.x[0]"]),
        ("env:\n  - v: ${a}\n  - v: ${b}\n", "env: [{v: 1}, {v: 2}]", ["env[0].v"]),
        ("one:\n%{ for x in a ~}\n  - ${x}\n%{ endfor ~}\ntwo: ${b}\n", "one: [1, 2]\ntwo: 3", ["one[0]", "one[1]"]),
        ("one:\n%{ for a in b ~}\n  - ${a}\n%{ endfor ~}\n", "one: [1, 2]", []),
        ("one:\n%{ if a }\n  - ${a}\n%{ endif }\n  - ${b}\n", "one: [2]", []),
        ("%{ if a }\none: ${b}\n%{ else }\none: ${a}\n%{ endif }\n", "one: 2", []),
        ("one: edited-${a}\ntwo: ${b}\n", "one: other\ntwo: 2", []),
        ("one: ${a}\n${b}\n", "one: 1\ntwo: 2", []),
    ],
)
def test_template_shows_which_values_hold_the_sensitive_variable(template, document, expected):
    assert plain_paths(CALL % ("var.open", "var.closed"), document, template) == expected


def test_sensitivity_is_followed_through_yamlencode_and_into_a_module():
    values = "yamlencode({ a = { b = [var.one, var.two] }, c = var.three })"
    call = "one = local.open\ntwo = local.closed\nthree = var.open"
    assert plain_paths(values, "{a: {b: [1, 2]}, c: 3}", module_call=call) == ["a.b[0]"]


@pytest.mark.parametrize("as_list", [False, True])
def test_default_of_a_sensitive_variable_in_json_is_not_public(as_list):
    variables = {"licence": {"sensitive": True, "default": "orchid-42"}, "tier": {"default": "gold"}}
    code = {"variable": [variables] if as_list else variables, "locals": {"colour": "teal"}}
    marks = [[{"type": "get_attr", "value": "values"}]]
    values = {"first": "orchid-42", "second": "gold", "third": "teal"}
    instance = Instance("helm_release.a", "helm_release", True, {"values": [json.dumps(values)]}, marks)

    public = _without_sensitive_variables(Path("main.tf.json"), json.dumps(code))

    assert find_secrets(values, Evidence(instance, (), code=public)).hidden == [("first",)]
