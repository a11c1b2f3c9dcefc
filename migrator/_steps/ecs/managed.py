"""Finds ECS services, and their task definitions, in a Terraform state."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from migrator._errors import BlockedError
from migrator._steps.terraform.base import not_in_state
from migrator._steps.terraform.root import Root
from migrator._tools.ecs import family_of, revision_name
from migrator._tools.terraform.address import Address, contains
from migrator._tools.terraform.state import Instance

SERVICE = "aws_ecs_service"
DEFINITION = "aws_ecs_task_definition"


@dataclass(frozen=True)
class Managed:
    """A service as Terraform's state has it, or had it before it was forgotten.

    The fields are stored in manifests, so none may be renamed, and a new one needs a default.
    """

    address: str
    arn: str
    revision: str
    desired_count: int | None
    tag_keys: list[str]
    definitions: list[str]

    def facts(self) -> dict[str, Any]:
        return asdict(self)


def find_managed(root: Root, addresses: Sequence[str], recalled: Sequence[Mapping[str, Any]]) -> list[Managed]:
    remembered = {each["address"]: Managed(**each) for each in recalled}
    found: dict[str, Managed] = {}
    for address in addresses:
        held = [_from_state(root, each) for each in root.state().within(address) if each.type == SERVICE]
        if not held and root.state().within(address):
            raise BlockedError(f"{address} is not an {SERVICE}", "Give the address of the service.", about=address)
        # Once the edits are merged, anyone's apply may have done the forgetting.
        held = held or [each for each in remembered.values() if contains(address, each.address)]
        if not held:
            raise not_in_state(root, address, SERVICE)
        for each in held:
            earlier = remembered.get(each.address, each)
            found[each.address] = replace(each, definitions=each.definitions or earlier.definitions)
    return list(found.values())


def _from_state(root: Root, service: Instance) -> Managed:
    attributes = service.attributes
    revision = revision_name(attributes.get("task_definition") or "")
    prefix = (attributes.get("arn") or attributes["id"]).partition(":service/")[0]
    # The same family can exist in another region or account of the same root.
    of_family = [
        each
        for each in root.state().managed(DEFINITION)
        if each.attributes["arn"].startswith(f"{prefix}:task-definition/{family_of(revision)}:")
    ]
    exact = [each for each in of_family if revision_name(each.attributes["arn"]) == revision]
    cluster = (attributes.get("cluster") or "default").rpartition("/")[2]
    return Managed(
        address=service.address,
        arn=f"{prefix}:service/{cluster}/{attributes['name']}",
        revision=revision,
        desired_count=attributes.get("desired_count"),
        tag_keys=sorted({*(attributes.get("tags_all") or {}), *(attributes.get("tags") or {})}),
        definitions=[each.address for each in exact or of_family],
    )


def block_of(address: str) -> str:
    return address.removesuffix(Address.parse(address).key)


def other_users(root: Root, handed: Sequence[Managed]) -> list[str]:
    """Services that stay with Terraform, and use a task definition of those that are handed over."""
    definitions = {address for each in handed for address in each.definitions}
    ours = {each.address for each in handed}
    others = [_from_state(root, each) for each in root.state().managed(SERVICE) if each.address not in ours]
    return [each.address for each in others if definitions & set(each.definitions)]
