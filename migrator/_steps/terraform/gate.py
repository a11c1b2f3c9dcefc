"""Decides which changes of a plan were asked for."""

import re
from collections.abc import Collection, Sequence

from migrator._report.model import Change, Reach
from migrator._steps.terraform.inputs import Expected
from migrator._tools.terraform.address import contains
from migrator._tools.terraform.plan import PlannedChange
from migrator._words import listing


def names(pattern: str, address: str) -> bool:
    """Whether a pattern takes in an address. `*` and `?` are wild; brackets are an address's own."""
    regex = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
    return contains(pattern, address) or bool(re.fullmatch(rf"{regex}(?:\[.*\])?", address))


def allows(expected: Expected, change: PlannedChange) -> bool:
    if expected.action != change.action or not names(expected.address, change.address):
        return False
    if expected.source is not None and not (
        contains(expected.source, change.source) if change.action == "move" else expected.source == change.source
    ):
        return False
    if expected.attributes is None or change.action not in ("update", "replace") or change.is_output:
        return True
    # A change that names no attribute, such as replacing a tainted resource, is not one to these attributes.
    return bool(change.attributes) and set(change.attributes or ()) <= set(expected.attributes)


def unexpected_changes(
    changes: Sequence[PlannedChange], expect: Sequence[Expected], following_outputs: Collection[str] = ()
) -> list[PlannedChange]:
    """`following_outputs` are those that take their value from a resource with an expected change."""

    def is_expected(change: PlannedChange) -> bool:
        # Nobody can depend on an output that did not exist.
        if change.is_output and (change.action == "create" or change.address in following_outputs):
            return True
        return any(allows(expected, change) for expected in expect)

    return [change for change in changes if not is_expected(change)]


def as_change(change: PlannedChange) -> Change:
    because = ", ".join(change.attributes or ())
    if change.source:
        because = f"{'from' if change.action == 'move' else 'id'} {change.source}"
    return Change(change.action, change.address, Reach.STATE if change.is_state_only else Reach.CLOUD, because)


def at_most(expected: Expected) -> Change:
    attributes = tuple(expected.attributes or ())
    return as_change(PlannedChange(expected.address, expected.action, attributes, expected.source or ""))


def described(changes: Sequence[PlannedChange]) -> list[str]:
    shown = map(as_change, changes)
    return [f"{each.action:<8} {each.target}" + (f"  ({each.because})" if each.because else "") for each in shown]


def remedy_for_unrelated(changes: Sequence[PlannedChange], can_leave: bool) -> str:
    leave = ", or set `unrelated: leave` on the Terraform root" if can_leave else ""
    rollbacks = [
        change.address
        for change in changes
        if change.type == "aws_ecs_service" and {"task_definition", "desired_count"} & set(change.attributes or ())
    ]
    if rollbacks:
        return (
            f"Do not just apply it: that may roll {listing(rollbacks)} back to Terraform's revision and count. "
            f"If deploys have moved it on, hand it over too, by adding it to `service`{leave}."
        )
    return f"Read `terraform plan`. Then apply or revert that change first{leave}."
