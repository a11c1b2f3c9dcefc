"""--reviewed: a run does what its dry run showed, or less."""

import pytest

from migrator import Change, Reach, StepReport
from migrator._engine.review import beyond_review
from migrator._owners.terraform import gate
from migrator._owners.terraform.inputs import Expected
from migrator._owners.terraform.plan import PlannedChange, from_show

RULE = "ingress tcp 443 sg-1"


@pytest.mark.parametrize(
    ("limit", "change", "is_within"),
    [
        ({"address": "module.m"}, PlannedChange('module.m.a.b["x"]', "update", ("size",)), True),
        ({"address": "a.b"}, PlannedChange("a.bc", "update", ("size",)), False),
        ({"attributes": ["tags"]}, PlannedChange("a.b", "update", ("tags",), hashes=(("tags", "1"),)), True),
        ({"attributes": ["tags"]}, PlannedChange("a.b", "update", ("tags", "size")), False),
        ({"attributes": []}, PlannedChange("a.b", "update", ("tags",)), False),
        ({"attributes": ["ingress"]}, PlannedChange("a.b", "update", ("ingress",), removes=(RULE,)), True),
        ({"adds": ["ingress tcp 443 (new)"]}, PlannedChange("a.b", "update", ("ingress",), adds=(RULE,)), True),
        ({"adds": [RULE]}, PlannedChange("a.b", "update", ("ingress",), removes=(RULE,)), False),
        ({"action": "import", "source": "x"}, PlannedChange("a.b", "import", source="y"), False),
        ({"action": "import"}, PlannedChange("a.b", "import", source="y"), True),
        ({}, PlannedChange("a.b", "replace", ("size",)), False),
    ],
)
def test_limits_of_a_deferred_apply(limit, change, is_within):
    at_most = gate.at_most(Expected(**{"address": "a.b", "action": "update"} | limit))
    entry = StepReport("apply", "", "terraform.apply", "deferred", changes=[at_most])
    assert (beyond_review([entry], [gate.as_change(change)]) == []) == is_within


def test_step_whose_inputs_were_unknown_is_held_to_its_reach():
    entry = StepReport("a", "", "own", "deferred", changes=[Change("run", "own", Reach.STATE)])
    assert beyond_review([entry], [Change("x", "y", Reach.STATE), Change("x", "z")]) == [Change("x", "z")]


def test_no_value_that_may_be_secret_is_hashed():
    after = {"size": 2, "marked": "a", "password": "b", "env": '[{"name":"DB_PASSWORD","value":"c"}]', "later": None}
    change = {"actions": ["update"], "before": dict.fromkeys(after, 0), "after": after}
    change |= {"after_sensitive": {"marked": True}, "after_unknown": {"later": True}}
    (planned,) = from_show({"resource_changes": [{"address": "a.b", "change": change}]})
    assert [name for name, _ in planned.hashes] == ["size"]
