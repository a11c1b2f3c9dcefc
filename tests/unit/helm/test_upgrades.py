"""What a manifest lacks after an upgrade, on plain data."""

import pytest

from migrator._handovers.helm.upgrades import REVIEWED, not_carried_over
from migrator._owners.argocd.api import Application
from migrator._owners.helm.records import Record

CHANGED = "the value a has changed"


def lacking(revisions, helm, reviewed="", versions=("1", "1", "1"), **source):
    history = [
        Record("web", "shop", number, "deployed", "web", versions[number - 1], 0, values, "")
        for number, values in enumerate(revisions, 1)
        if values is not None
    ]
    source = (source or {"chart": "web", "targetRevision": "1"}) | {"helm": helm}
    manifest = {"metadata": {"name": "web", "annotations": {REVIEWED: reviewed}}, "spec": {"source": source}}
    return list(not_carried_over(history, 1, Application(manifest)))


@pytest.mark.parametrize(
    ("revisions", "helm", "unreviewed", "reviewed"),
    [
        ([{"a": 1}, {"a": 1}], {}, "", ""),
        ([{"a": 1}, {"a": 2}], {"values": "a: 1"}, CHANGED, CHANGED),
        ([{"a": 1}, {"a": 2}], {"values": "a: 2"}, "", ""),
        ([{"a": 1}, {"a": 2}], {"valuesObject": {"a": 1}, "parameters": [{"name": "a", "value": "2"}]}, "", ""),
        ([{"a": 1}, {"a": 2}, {"a": 1}], {"values": "a: 2"}, CHANGED, CHANGED),
        ([{"a": 1}, {}], {"values": "a: 1"}, "no longer set", "no longer set"),
        ([{}, {"a": None}], {}, "does not set it", ""),
        ([{"a": 1}, {}], {"valueFiles": ["prod.yaml"]}, "does not set it", ""),
        ([{"a": "x"}, {"a": "y"}], {"values": "a: keptInTheCluster"}, "has a placeholder", ""),
        ([{"a": "x"}, {"a": "y"}, {"a": "x"}], {"values": "a: keptInTheCluster"}, "", ""),
        ([None, {"a": "y"}], {"values": "a: keptInTheCluster"}, "has a placeholder", ""),
        ([None, {"a": 2}], {"values": "a: 1"}, CHANGED, CHANGED),
    ],
)
def test_what_a_manifest_lacks_before_and_after_a_person_vouches_for_it(revisions, helm, unreviewed, reviewed):
    for said, expected in (("", unreviewed), ("9", unreviewed), (str(len(revisions)), reviewed)):
        found = lacking(revisions, helm, said)
        assert [expected in each for each in found] == ([True] if expected else [])


def test_new_chart_version_must_be_in_the_manifest_or_be_vouched_for():
    assert lacking([{}, {}], {}, "2", ("1", "2")) == ["the chart is now web 2"]
    assert lacking([{}, {}], {}, "", ("1", "2"), chart="web", targetRevision="2") == []
    in_git = {"path": "web", "targetRevision": "main"}
    assert lacking([{}, {}], {}, "", ("1", "2"), **in_git) == ["the chart is now web 2, which main may not have"]
    assert lacking([{}, {}], {}, "2", ("1", "2"), **in_git) == []
