"""The gate and the reading of plans, on plain data."""

import pytest

from migrator._owners.terraform.gate import as_change, names, remedy_for_unrelated, unexpected_changes
from migrator._owners.terraform.inputs import Expected
from migrator._owners.terraform.plan import PlannedChange, from_show, from_stream


def shown(actions, before=None, after=None, unknown=None, configured=(), address="aws_x.y", **more):
    change = {"actions": actions, "before": before, "after": after, "after_unknown": unknown or {}, **more}
    configuration = {"root_module": {"resources": [{"address": address, "expressions": dict.fromkeys(configured)}]}}
    changes = from_show({"resource_changes": [{"address": address, "change": change}], "configuration": configuration})
    return [(each.action, each.attributes) for each in changes]


@pytest.mark.parametrize(
    ("pattern", "address", "matches"),
    [
        ("aws_x.y", 'aws_x.y["a"]', True),
        ("aws_x.y", "aws_x.yy", False),
        ("aws_x.y[0]", "aws_x.y[0]", True),
        ("aws_x.y[0]", "aws_x.y0", False),
        ("aws_x.y[1]", "aws_x.y[10]", False),
        ("aws_x.*", "module.m.aws_x.y", False),
        ("module.m", "module.m.aws_x.y", True),
        ("module.m", "module.mm.aws_x.y", False),
        ("*.y", "module.m.aws_x.y[2]", True),
    ],
)
def test_patterns(pattern, address, matches):
    assert names(pattern, address) is matches


def test_each_facet_of_a_change_must_be_expected():
    changes = [PlannedChange("aws_x.y", "import", (), "id-1"), PlannedChange("aws_x.y", "update", ("tags",))]
    assert unexpected_changes(changes, [Expected(address="aws_x.y", action="import", source="id-1")]) == changes[1:]
    assert unexpected_changes(changes, [Expected(address="aws_x.y", action="import", source="id-2")]) == changes


@pytest.mark.parametrize("attributes", [None, (), ("a", "c")])
def test_named_attributes_allow_nothing_else(attributes):
    change = PlannedChange("aws_x.y", "update", attributes)
    assert unexpected_changes([change], [Expected(address="*", action="update", attributes=["a", "b"])]) == [change]


def test_reading_of_actions():
    assert shown(["no-op"], importing={"id": "x"}) == [("import", ())]
    assert shown(["update"], {"a": 1}, {"a": 1}) == []
    assert shown(["create", "forget"]) == shown(["forget", "create"]) == [("replace", ())]
    assert shown(["delete", "create"], replace_paths=[["name"], ["vpc", 0]]) == [("replace", ("name", "vpc"))]


def test_unknown_value_counts_where_the_code_sets_it():
    before, after, unknown = {"a": 1, "arn": "x", "rule": []}, {"a": 2}, {"arn": True, "rule": True}
    assert shown(["update"], before, after, unknown) == [("update", ("a", "rule"))]
    assert shown(["update"], before, after, unknown, configured=["arn"]) == [("update", ("a", "arn", "rule"))]


def test_default_tags_do_not_hide_behind_tags():
    before = {"tags": {"a": "1"}, "tags_all": {"a": "1", "b": "1"}}
    assert shown(["update"], before, {"tags": {"a": "2"}, "tags_all": {"a": "2", "b": "1"}}) == [("update", ("tags",))]
    assert shown(["update"], before, {"tags": {"a": "2"}, "tags_all": {"a": "2"}}) == [("update", ("tags", "tags_all"))]


def test_action_of_a_later_terraform_is_unexpected_and_counts_as_live():
    (change,) = from_stream([{"type": "planned_change", "change": {"resource": {"addr": "aws_x.y"}, "action": "new"}}])
    assert (unexpected_changes([change], [Expected(address="*", action="update")]), as_change(change).reach) == (
        [change],
        "infrastructure",
    )


@pytest.mark.parametrize(
    ("address", "attributes", "reach"),
    [
        ('aws_ecs_task_definition.a["x.y"]', ("skip_destroy", "track_latest"), "state"),
        ("aws_ecs_task_definition.a", ("tags", "track_latest"), "infrastructure"),
        ("aws_ecs_task_definition.a", None, "infrastructure"),
        ("aws_other.a", ("skip_destroy",), "infrastructure"),
    ],
)
def test_reach_is_judged_from_the_plan(address, attributes, reach):
    assert as_change(PlannedChange(address, "update", attributes)).reach == reach


def test_remedy_never_recommends_rolling_another_service_back():
    remedy = remedy_for_unrelated([PlannedChange("aws_ecs_service.other[0]", "update", ("task_definition",))], True)
    assert remedy.startswith("Do not just apply it") and "adding it to `service`" in remedy
