"""The state change that undoes another."""

from collections.abc import Iterator, Sequence

from migrator._secrets import looks_secret
from migrator._steps.terraform.inputs import Expected
from migrator._tools.terraform.address import Address, contains, without_keys
from migrator._tools.terraform.state import Instance, State


def inverses(state: State, changes: Sequence[Expected]) -> Iterator[Expected]:
    """What an edit step creates is only forgotten. Deleting it is that step's own business."""
    for change in changes:
        if change.action == "forget":
            yield from map(reimport, state.within(change.address))
        elif change.action == "move":
            yield Expected(address=change.source or "", action="move", source=change.address)
        else:
            yield Expected(address=change.address, action="forget")


def reimport(instance: Instance) -> Expected:
    """Without a source where the id must not be written down."""
    text = import_id(instance)
    is_safe = text and "id" not in instance.sensitive and not looks_secret(text.replace("-", " "))
    return Expected(address=instance.address, action="import", source=text if is_safe else None)


def needs_its_backup(inverse: Expected) -> bool:
    """The import of a Helm release lacks its values, so the next apply would upgrade it."""
    return inverse.action == "import" and Address.parse(inverse.address).type == "helm_release"


def is_in_a_module(inverse: Expected) -> bool:
    return inverse.action in ("import", "move") and bool(Address.parse(inverse.address).module)


def import_id(instance: Instance) -> str:
    held = instance.attributes
    if instance.type == "aws_ecs_service":
        return f"{(held.get('cluster') or 'default').rpartition('/')[2]}/{held['name']}"
    # The id of a task definition is its family, which would mean whatever revision is live.
    return str(held.get("arn" if instance.type == "aws_ecs_task_definition" else "id") or "")


def is_spent(inverse: Expected, state: State, is_single: bool = False) -> bool:
    """Whether a state has had the change that this would undo. `is_single`: the block's other instances stay."""
    if inverse.action == "move":
        return all(
            contains(inverse.source or "", each.address) and each.address != inverse.address
            for each in state.within(inverse.address)
        )
    if inverse.action == "import":
        return not state.within(inverse.address if is_single else without_keys(inverse.address))
    return bool(state.within(inverse.address))
