"""Revoking inline rules is an `update`, so the gate compares rule sets."""

import pytest

from migrator._owners.terraform.gate import described, unexpected_changes
from migrator._owners.terraform.inputs import Expected
from migrator._owners.terraform.plan import from_show

ADDRESS = "aws_security_group.web"


def block(port=80, **more):
    return {"from_port": port, "to_port": port, "protocol": "tcp", "description": "", **more}


A, B = block(security_groups=["sg-a"]), block(security_groups=["sg-b"])


def update(before, after, unknown=None, **more):
    change = {
        "actions": ["update"],
        "before": {"id": "sg-web", "ingress": before},
        "after": {"id": "sg-web", "ingress": after, **more},
        "after_unknown": {"ingress": unknown or []},
    }
    return {"resource_changes": [{"address": ADDRESS, "change": change}]}


@pytest.mark.parametrize(
    ("shown", "allowed"),
    [
        (update([A], [A, B]), True),
        (update([A], [block(security_groups=["sg-a", "sg-b"])]), True),
        (update([A, B], [block(security_groups=["sg-a", "sg-b"])]), True),
        (update([A], [A, block()], [{}, {"security_groups": True}]), True),
        (update([A], [B]), False),
        (update([A], [A | {"description": "new"}, B]), False),
        (update([A], [A, block(22, security_groups=["sg-b"])]), False),
        (update([A], [A, block(self=True)]), False),
        (update([A], [A, B], tags={"a": "b"}), False),
        (update([A], [block()], [{"security_groups": True}]), False),
        (update([A], [A, block(security_groups=["sg-b"])], [{}, {"to_port": True}]), False),
        (update([A], [A, block()], [{}, {"cidr_blocks": True}]), False),
        (update([A], None, True), False),
    ],
)
def test_only_the_named_additions_pass(shown, allowed):
    expect = [Expected(address=ADDRESS, action="update", adds=["ingress tcp 80 sg-b", "ingress tcp 80 (new)"])]
    assert (unexpected_changes(from_show(shown), expect) == []) == allowed


def test_removals_are_named_too_and_a_sensitive_range_is_not_shown():
    shown = update([A, block(cidr_blocks=["10.9.0.0/16"])], [])
    changes = from_show(shown)
    assert unexpected_changes(changes, [Expected(address=ADDRESS, action="update", removes=["* sg-a"])]) == changes
    assert unexpected_changes(changes, [Expected(address=ADDRESS, action="update", removes=["ingress *"])]) == []
    shown["resource_changes"][0]["change"]["before_sensitive"] = {"ingress": True}
    assert described(from_show(shown)) == [f"update   {ADDRESS}  (- ingress tcp 80 (secret), - ingress tcp 80 sg-a)"]
