"""The decisions of a Helm handover, on plain data."""

import json
import random

import pytest
from ruamel.yaml import YAML
from support import SAMPLES

from migrator import BlockedError
from migrator._engine.manifest import read_manifest
from migrator._handovers.helm.draft import helm_settings
from migrator._handovers.helm.installation import Installation
from migrator._handovers.helm.secrecy import Evidence, find_secrets, integer_paths
from migrator._owners.argocd.ignore_differences import as_far_as_kept, entry_for, is_ignored
from migrator._owners.argocd.manifests import with_automation
from migrator._owners.helm.records import Record
from migrator._owners.helm.values import parse_path
from migrator._owners.terraform.state import Instance
from migrator._system import go_yaml
from migrator._system.kubernetes_objects import Item, Ref, differences, leaves, spelt

TEXTS = [
    *(
        "no",
        "y",
        "On",
        "~",
        "",
        "null",
        "0644",
        "0o17",
        "1e3",
        "1_000",
        "12:30",
        "2020-01-01",
        "1.10",
        "1.2.3",
        "=",
        "<<",
    ),
    *(
        "a: b",
        "a:",
        "- a",
        "# a",
        "a #b",
        "{{ x }}",
        "'\"",
        "é 日本",
        " a ",
        "a\n",
        "a\n\n",
        "\n a\nb",
        "a\r\nb",
        "\t",
        "\u2028",
    ),
]


def any_value(rng, depth=0):
    kinds = [rng.choice(TEXTS), rng.choice(TEXTS) + rng.choice(TEXTS), rng.randint(-9, 10**12), 1.5, 1e21, None, True]
    if depth < 3 and rng.random() < 0.6:
        items = [any_value(rng, depth + 1) for _ in range(rng.randrange(4))]
        return items if rng.random() < 0.4 else {rng.choice(TEXTS): each for each in items}
    return rng.choice(kinds)


def test_values_keep_their_types_in_both_versions_of_yaml_and_within_a_manifest():
    rng = random.Random(0)
    for _ in range(400):
        values = {"a": any_value(rng)}
        text = go_yaml.dump(values)
        assert json.dumps(go_yaml.load_all(text, "")) == json.dumps([values])
        assert YAML(typ="safe").load(text) == values
        assert go_yaml.load_all(go_yaml.dump({"values": text}) + "next: 1\n", "") == [{"values": text, "next": 1}]
        assert not list(differences(values, values))


def test_paths_are_read_as_they_are_spelt():
    rng = random.Random(1)
    for _ in range(300):
        path = ("a", *(rng.choice([0, 12, "b.c", "d,e=f", "g[0]", "h\\", "é"]) for _ in range(rng.randrange(4))))
        assert parse_path(spelt(path)) == path


def test_rendered_yaml_is_read_as_kubernetes_reads_it():
    assert go_yaml.load_all("[0644, on, 12:30, 2020-01-01, =, 1e3]", "") == [
        [420, True, "12:30", "2020-01-01", "=", 1000]
    ]


@pytest.mark.parametrize(
    ("wanted", "live", "expected"),
    [
        ({"a": 1}, {"a": 1, "default": 2}, []),
        ({"a": None, "b": {"c": {}}, "d": False, "e": []}, {"a": 1}, []),
        ({"a": {"b": 1}}, {}, ["a.b"]),
        ({"replicas": 0}, {"replicas": 2}, ["replicas"]),
        ({"limits": {"cpu": 0.5, "memory": "1024Mi"}}, {"limits": {"cpu": "500m", "memory": "1Gi"}}, []),
        ({"data": {"cpu": "0.5"}}, {"data": {"cpu": "500m"}}, ["data.cpu"]),
        (
            {"env": [{"name": "a", "v": 1}, {"name": "c"}]},
            {"env": [{"name": "b"}, {"name": "a", "v": 2}]},
            ["env[a].v", "env[c]"],
        ),
        ({"args": [1, 2]}, {"args": [1]}, ["args"]),
        ({"status": {"a": 1}, "spec": {"status": 1}}, {}, ["spec.status"]),
    ],
)
def test_what_an_apply_would_change(wanted, live, expected):
    assert [*map(spelt, differences(wanted, live))] == expected


def test_entry_covers_its_own_fields_and_no_other_objects():
    ref, paths = (
        Ref("Deployment", "shop", "web", "apps"),
        [("metadata", "a/b~"), ("spec", "env", Item("A", 3), "value")],
    )
    entry = entry_for(ref, paths)
    assert entry["jsonPointers"] == ["/metadata/a~1b~0"]
    assert entry["jqPathExpressions"] == ['.spec.env[]? | select(.name == "A") | .value']
    assert all(is_ignored(ref, path, [entry]) for path in paths)
    assert not any(is_ignored(ref, path, [entry]) for path in [("metadata", "a"), ("spec", "replicas")])
    assert as_far_as_kept(ref, ("spec", Item("a", 0), "args", 1)) == ("spec", Item("a", 0), "args")
    assert as_far_as_kept(Ref("Promotion", "a", "b", "example.com"), paths[1]) == ("spec", "env")
    assert not is_ignored(Ref("Deployment", "shop", "other", "apps"), paths[0], [entry])


def held(marks=(), **attributes):
    def steps(name, index):
        return [{"type": "get_attr", "value": name}, {"type": "index", "value": {"value": index, "type": "number"}}]

    return Instance("helm_release.a", "helm_release", True, attributes, [steps(*each) for each in marks])


SETS = {"set": [{"name": "a", "value": "1"}, {"name": "b", "value": "y"}]}
ALL_MARKED = Instance("helm_release.a", "helm_release", True, SETS, [[{"type": "get_attr", "value": "set"}]])
DIGEST = "sha256:" + "ab12" * 16
INSTALLED = [{"image": f"app@{DIGEST}", "tolerations": [{"key": "dedicated"}], "secretRef": {"name": "db"}}]
INSTALLED += [{"kind": "Secret", "data": {"a": "aHVudGVyMw==", "b": "ZGVkaWNhdGVk"}}]


@pytest.mark.parametrize(
    ("values", "instance", "more", "expected"),
    [
        ({"a": {"b.c": "x", "d": "y"}}, held(set_sensitive=[{"name": "a.b\\.c"}]), {}, ["a.b\\.c"]),
        ({"a": "x", "b": "y"}, held(set_sensitive=[{"name": "a", "value": "x,b=y"}]), {"plain": ["*"]}, ["a", "b"]),
        ({"a": 1, "b": 2}, held([("set", 1)], set=[{"name": "a"}, {"name": "b"}]), {}, ["b"]),
        (
            {"a": "mine", "b": "hunter2"},
            held([("values", 0)], values=["a: mine\nb: hunter2"]),
            {"code": 'a = "mine"'},
            ["b"],
        ),
        ({"a": "x", "b": "y"}, held(values=["a: x\nb: old"], set_wo_revision=1), {}, ["b"]),
        ({"url": "db/long-enough"}, held(), {"secrets": ["long-enough"]}, ["url"]),
        (
            {"adminPassword": "x", "env": [{"name": "API_TOKEN", "value": "y"}]},
            held(),
            {},
            ["adminPassword", "env[0].value"],
        ),
        ({"digest": DIGEST, "existingSecret": "db", "key": "dedicated", "useToken": True}, held(), {}, []),
        ({"users": {"admin": "hunter3", "pool": "dedicated"}}, held(), {}, ["users.admin"]),
        ({"a": "db:\n  password: x", "b": "requirepass x", "c": "password: ${X}\nport: 1"}, held(), {}, ["a", "b"]),
        ({"password": 83920174, "tokenLifetime": 60}, held(), {}, ["password"]),
        ({"a": 1, "b": "y"}, ALL_MARKED, {"code": "value = 1"}, ["b"]),
        ({"tokenUrl": "https://a.example.com/token"}, held(), {}, []),
        (
            {"image": "app", "db": {"at": "x", "pw": "y"}},
            held([("values", 0)], values=["{image: app, db: {at: x, pw: z}}"]),
            {"plain": ["db.*"]},
            ["db.pw"],
        ),
        ({"auth": {"a": "x"}, "token": "y"}, held(), {"sensitive": ["auth"], "plain": ["tok*"]}, ["auth.a"]),
    ],
)
def test_which_values_are_secret(values, instance, more, expected):
    assert [*map(spelt, find_secrets(values, Evidence(instance, INSTALLED, **more)).hidden)] == expected


def test_numbers_from_set_become_parameters_and_nulls_stay():
    values = {"a": {"b": 10000000, "c": None}, "d": 5, "e": [7]}
    integers = integer_paths(values, held(set=[{"name": "a.b"}], set_list=[{"name": "e"}]))
    settings = helm_settings(values, integers)
    assert settings["parameters"] == [{"name": "a.b", "value": "10000000"}, {"name": "e[0]", "value": "7"}]
    assert dict(leaves(go_yaml.load_all(settings["values"], "")[0])) == {("a", "c"): None, ("d",): 5, ("e", 0): 7}


HEAD = "# é\n---\nkind: Other\n---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: a}\n"


@pytest.mark.parametrize(
    "spec",
    [
        "spec:\n    project: a # b",
        "spec: {project: a}",
        "spec:\n  syncPolicy: {}\n",
        "spec:\n  syncPolicy:\n    retry: {}\n",
    ],
)
@pytest.mark.parametrize(("mark", "ending"), [("", "\n"), ("\ufeff", "\r\n")])
def test_automated_sync_is_one_insertion_into_any_manifest(spec, mark, ending):
    before = (mark + HEAD + spec).replace("\n", ending).encode()
    after = with_automation(before, "a", {"prune": True})
    assert go_yaml.load_all(after, "")[1]["spec"]["syncPolicy"]["automated"] == {"prune": True}
    start = next(index for index, pair in enumerate(zip(before, after, strict=False)) if pair[0] != pair[1])
    assert after.endswith(before[start:]) and after.count(b"\n") == after.count(ending.encode())


def test_automated_sync_that_is_switched_off_is_left_to_a_person():
    with pytest.raises(BlockedError, match="by hand"):
        with_automation(
            f"{HEAD}spec:\n  syncPolicy:\n    automated: {{enabled: false}}\n".encode(), "a", {"prune": True}
        )


def test_backup_and_manifest_that_a_release_stored_still_open():
    samples = SAMPLES / "release-v1"
    (secret,) = json.loads((samples / "records.json").read_text())["items"]
    facts = read_manifest(samples, "storefront-to-argocd").environments["default"]["helm-to-argocd/survey"]
    record, held = Record.of(secret), Installation(**facts["releases"][0])
    assert (held.is_recorded_by(record), record.status, record.values["largestUpload"]) == (True, "deployed", 10000000)
