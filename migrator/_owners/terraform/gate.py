"""Decides which changes of a plan were asked for."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from migrator._owners.terraform.address import containers, contains
from migrator._owners.terraform.inputs import Expected
from migrator._owners.terraform.patterns import as_written_by_a_person, is_wild, names, plain
from migrator._owners.terraform.plan import PlannedChange
from migrator._report import phrases
from migrator._resources.rules import DIRECTIONS
from migrator._resources.types import ECS_SERVICE, TASK_DEFINITION, TRAFFIC_ATTRIBUTES, resource_type
from migrator._secrets import MASK
from migrator._words import fits, listing
from migrator.sdk import Change, Reach

FINAL_ACTIONS = ("delete", "replace", "invoke")


class Expectations:
    """Looked up by address, since a plan and its expectations can both have thousands."""

    def __init__(self, expect: Iterable[Expected]) -> None:
        self._all = list(expect)
        self._wild = [each for each in self._all if is_wild(each.address)]
        self._exact: dict[str, list[Expected]] = {}
        for each in self._all:
            if not is_wild(each.address):
                self._exact.setdefault(plain(each.address), []).append(each)

    def naming(self, address: str) -> list[Expected]:
        exact = [each for name in containers(address) for each in self._exact.get(name, ())]
        return [*exact, *(each for each in self._wild if names(each.address, address))]

    def allow(self, change: PlannedChange) -> bool:
        return any(allows(each, change) for each in self.naming(change.address))

    def unmet_by(self, changes: Iterable[PlannedChange]) -> list[Expected]:
        met = {id(each) for change in changes for each in self.naming(change.address) if allows(each, change)}
        return [each for each in self._all if id(each) not in met]


def as_meant(expect: Iterable[Expected], known: Collection[str]) -> list[Expected]:
    """Those of a playbook, where a quoted key may hold a wildcard. `known` has every instance's address."""
    return [each.model_copy(update={"address": as_written_by_a_person(each.address, known)}) for each in expect]


def allows(expected: Expected, change: PlannedChange) -> bool:
    if expected.action != change.action or not names(expected.address, change.address):
        return False
    if expected.source is not None and not (
        contains(plain(expected.source), change.source) if change.action == "move" else expected.source == change.source
    ):
        return False
    if (expected.adds, expected.removes) != (None, None) and not _allows_rules(expected, change):
        return False
    if expected.attributes is None or change.action not in ("update", "replace") or change.is_output:
        return True
    # A change that names no attribute, such as replacing a tainted resource, is not one to these attributes.
    return bool(change.attributes) and set(change.attributes or ()) <= set(expected.attributes)


def _allows_rules(expected: Expected, change: PlannedChange) -> bool:
    """To name the rules that may come or go is to rule out all others, and any other attribute that is not named."""
    pairs = ((change.adds, expected.adds), (change.removes, expected.removes))
    if not all(any(fits(pattern, rule) for pattern in patterns or ()) for rules, patterns in pairs for rule in rules):
        return False
    return change.attributes is not None and set(change.attributes) <= set(expected.attributes or DIRECTIONS)


def unexpected_changes(
    changes: Sequence[PlannedChange], expect: Sequence[Expected], following_outputs: Collection[str] = ()
) -> list[PlannedChange]:
    """`following_outputs` are those that take their value from a resource with an expected change."""
    expectations = Expectations(expect)

    def is_expected(change: PlannedChange) -> bool:
        # Nobody can depend on an output that did not exist.
        if change.is_output and (change.action == "create" or change.address in following_outputs):
            return True
        if change.action == "update" and change.keeps_value:
            return True
        return expectations.allow(change)

    return [change for change in changes if not is_expected(change)]


def as_change(change: PlannedChange) -> Change:
    rules = [*(f"+ {rule}" for rule in change.adds), *(f"- {rule}" for rule in change.removes)]
    attributes = [name for name in change.attributes or () if not (rules and name in DIRECTIONS)]
    because = ", ".join([*attributes, *rules])
    parts = [*(f"{name} = {dict(change.hashes).get(name, '*')}" for name in attributes), *rules]
    if change.source:
        is_secret = change.action == "import" and resource_type(change.type).has_secret_import_id
        because = f"{'from' if change.action == 'move' else 'id'} {MASK if is_secret else change.source}"
        parts = [because]
    reach = Reach.STATE if change.is_state_only else Reach.CLOUD
    is_final = change.action in FINAL_ACTIONS and not change.is_output
    return Change(change.action, change.address, reach, because, is_final, tuple(parts))


def at_most(expected: Expected) -> Change:
    attributes, adds, removes = (tuple(each or ()) for each in (expected.attributes, expected.adds, expected.removes))
    shown = as_change(
        PlannedChange(plain(expected.address), expected.action, attributes, expected.source or "", adds, removes)
    )
    if (expected.adds, expected.removes) != (None, None) or expected.source:
        return shown
    any_rule = ("+ *", "- *") if set(attributes) & set(DIRECTIONS) else ()
    return replace(shown, parts=None if expected.attributes is None else (*(shown.parts or ()), *any_rule))


def tally(changes: Sequence[PlannedChange]) -> str:
    """As Terraform itself counts."""
    actions = [change.action for change in changes if not change.is_output]
    add, destroy = (actions.count(action) + actions.count("replace") for action in ("create", "delete"))
    return f"{add} to add, {actions.count('update')} to change, {destroy} to destroy"


def described(changes: Sequence[PlannedChange]) -> list[str]:
    return [phrases.described(as_change(change)) for change in changes]


def remedy_for_unrelated(changes: Sequence[PlannedChange], can_leave: bool) -> str:
    leave = ", or set `unrelated: leave` on the Terraform root" if can_leave else ""
    rollbacks = [
        change.address
        for change in changes
        if change.type == ECS_SERVICE.terraform and {"task_definition", "desired_count"} & set(change.attributes or ())
    ]
    if rollbacks:
        return (
            f"Do not just apply it: that may roll {listing(rollbacks)} back to Terraform's revision and count. "
            f"If deploys have moved it on, hand it over too, by adding it to `service`{leave}."
        )
    if definitions := [e.address for e in changes if e.type == TASK_DEFINITION.terraform and e.action == "replace"]:
        return (
            f"Do not just apply it: replacing {listing(definitions)} may deregister the revision that a service runs. "
            f"If deploys have moved it on, hand that service over too, by adding it to `service`{leave}."
        )
    if switching := [each.address for each in changes if TRAFFIC_ATTRIBUTES.get(each.type) in (each.attributes or ())]:
        return (
            f"Do not just apply it: if blue/green deploys switch {listing(switching)}, that sends traffic to a target "
            f"group without tasks. Have Terraform ignore that attribute, with `terraform.ignore_changes`{leave}."
        )
    if revoking := [change.address for change in changes if change.removes]:
        return (
            f"Do not just apply it: that revokes rules of {listing(revoking)}, which another tool or a person may have "
            f"added. Write them into the code, or hand them over too{leave}."
        )
    return f"Read `terraform plan`. Then apply or revert that change first{leave}."
