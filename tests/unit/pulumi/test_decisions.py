"""State edits, previews, the gate and the diagnosis of canaries, on plain data."""

import json
import random

import pytest

from migrator import BlockedError
from migrator._owners.pulumi.canary.diagnosis import CANARY, declared_canaries, faults, repairable
from migrator._owners.pulumi.gate import as_meant, unexpected_changes
from migrator._owners.pulumi.inputs import ExpectedChange
from migrator._owners.pulumi.preview import Planned, from_json
from migrator._owners.pulumi.state import State
from migrator._resources.synthetics import Canary

LAG = "The role defined for the function cannot be assumed by Lambda."


def urn(name, kind="aws:x/y:Y"):
    return f"urn:pulumi:prod::app::{kind}::{name}"


def state_of(entries):
    return State(json.dumps({"version": 4, "features": ["x"], "deployment": {"new": 1, "resources": entries}}).encode())


def edges(entry):
    by_property = [each for some in entry.get("propertyDependencies", {}).values() for each in some or ()]
    single = [entry[name] for name in ("parent", "deletedWith") if name in entry]
    return [*entry.get("dependencies", ()), *entry.get("replaceWith", ()), *by_property, *single]


def assert_sound(state):
    """Pulumi's own rule: every edge points at something earlier."""
    seen = set()
    for entry in json.loads(state.content)["deployment"]["resources"]:
        assert set(edges(entry)) <= seen and entry["urn"] not in seen
        seen.add(entry["urn"])


@pytest.mark.parametrize("seed", range(100))
def test_release_and_putting_back_leave_a_sound_state_and_keep_all_else(seed):
    chance, entries = random.Random(seed), [{"urn": urn("root"), "type": "pulumi:pulumi:Stack"}]
    for number in range(chance.randrange(1, 15)):
        earlier = [each["urn"] for each in entries]
        entry = {"urn": urn(number), "type": "t", "parent": chance.choice(earlier), "future": {"a": [number]}}
        some = {name: chance.choices(earlier, k=2) for name in ("dependencies", "replaceWith")}
        some |= {"deletedWith": chance.choice(earlier), "propertyDependencies": {"a": earlier[-2:], "b": None}}
        entries.append(entry | {name: value for name, value in some.items() if chance.random() < 0.6})
    before, gone = state_of(entries), {each["urn"] for each in entries[1:] if chance.random() < 0.4}

    after = before.without(gone)

    assert_sound(after)
    document = json.loads(after.content)
    assert (document["features"], document["deployment"]["new"], set(after.resources)) == (
        ["x"],
        1,
        before.resources.keys() - gone,
    )
    for name, kept in after.resources.items():
        was = before.resources[name].entry
        assert set(edges(was)) - gone <= set(edges(kept.entry))
        assert (kept.entry.get("future"), "parent" in kept.entry) == (was.get("future"), "parent" in was)
    restored = after.with_entries_from(before, gone)
    assert_sound(restored)
    assert restored.resources.keys() == before.resources.keys()
    assert before.content == state_of(entries).content


def test_provider_that_is_in_use_is_not_released_and_comes_back_with_its_resource():
    provider = {"urn": urn("default", "pulumi:providers:aws"), "type": "pulumi:providers:aws", "id": "1"}
    before = state_of([provider, {"urn": urn("a"), "type": "t", "provider": f"{provider['urn']}::1"}])
    with pytest.raises(BlockedError, match="needs a provider"):
        before.without({provider["urn"]})
    assert state_of([]).with_entries_from(before, {urn("a")}).is_same(before)
    renewed = state_of([provider | {"id": "2"}]).with_entries_from(before, {urn("a")})
    assert renewed.resources[urn("a")].entry["provider"].endswith("::2")


@pytest.mark.parametrize(
    ("operations", "old", "action"),
    [
        (["same"], {}, "same"),
        (["delete"], {}, "delete"),
        (["delete"], {"retainOnDelete": True}, "forget"),
        (["create-replacement", "replace", "delete-replaced"], {}, "replace"),
        (["same", "delete-replaced"], {}, "delete"),
        (["read"], {}, "read"),
        (["read-replacement", "replace", "delete-replaced"], {}, "delete"),
        (["read-replacement", "replace", "discard-replaced"], {"external": True}, "read"),
        (["something-new"], {}, "something-new"),
    ],
)
def test_steps_of_one_resource_are_one_action(operations, old, action):
    steps = [{"op": each, "urn": urn("a"), "oldState": {"custom": True, **old}} for each in operations]
    assert [each.action for each in from_json({"steps": steps})] == [action]


@pytest.mark.parametrize(
    ("expected", "allowed"),
    [
        ({"resource": "web-*"}, True),
        ({"resource": urn("web-1"), "attributes": ["tags", "size"], "type": "aws:x/*", "inputs": {"role": "r"}}, True),
        ({"resource": urn("web-*")}, False),
        ({"resource": "web"}, False),
        ({"resource": "*", "action": "replace"}, False),
        ({"resource": "*", "attributes": []}, False),
        ({"resource": "*", "type": "aws:iam/*"}, False),
        ({"resource": "*", "inputs": {"role": "other"}}, False),
    ],
)
def test_gate(expected, allowed):
    change = Planned(urn("web-1"), "update", ("tags",), {"role": "r"})
    assert (unexpected_changes([change], [ExpectedChange(**{"action": "update"} | expected)]) == []) == allowed


def test_name_with_a_star_means_the_resource_that_has_it():
    changes = [Planned(urn(name), "delete", (), {}) for name in ("*.example.com", "www.example.com")]
    expect = [ExpectedChange(resource="*.example.com", action="delete")]
    assert unexpected_changes(changes, as_meant(expect, [each.urn for each in changes])) == changes[1:]
    assert unexpected_changes(changes[1:], as_meant(expect, [changes[1].urn])) == []


def canary(name, state="ERROR", code="CREATE_FAILED", reason=LAG, role="ours", groups=("sg-1",)):
    return Canary(name, state, code, reason, role, frozenset(groups))


def declared(live, in_state=(), previewed=()):
    def inputs(name):
        return {"name": name, "executionRoleArn": "ours", "vpcConfig": {"securityGroupIds": ["sg-1"]}}

    state = state_of([{"urn": urn(n, CANARY), "type": CANARY, "id": n, "inputs": inputs(n)} for n in in_state])
    preview = [Planned(urn(name, CANARY), "create", (), inputs(name)) for name in previewed]
    return declared_canaries(state, preview, {each.name: each for each in live})


def test_only_this_stacks_failed_creations_are_repaired():
    live = [*map(canary, ["held", "lost", "strangers"]), canary("namesake", role="theirs"), canary("well", "RUNNING")]
    found = repairable(declared(live, ["held", "well", "deleted"], ["lost", "namesake", "new"]), [], {"deleted"})
    assert [each.name for each in found] == ["held", "deleted", "lost"]


@pytest.mark.parametrize("live", [[canary("a", reason="Bad zip")], [canary("a", code="DELETE_FAILED")], []])
def test_any_other_cause_is_shown_and_blocks(live):
    with pytest.raises(BlockedError, match=r"Bad zip|DELETE_FAILED|does not exist"):
        repairable(declared(live, ["a"]), [], set())


def test_update_that_was_rolled_back_is_not_healthy():
    (moved,), (stayed,) = (
        declared([canary("a", "RUNNING", "ROLLBACK_COMPLETE", groups=[g])], ["a"]) for g in ("sg-1", "sg-0")
    )
    assert (faults(moved), LAG in faults(stayed)[0], "sg-0" in faults(stayed)[0]) == ([], True, True)
