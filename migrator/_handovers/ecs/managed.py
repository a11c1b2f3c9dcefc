"""Finds ECS services, and their task definitions, in a Terraform state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from migrator._handovers.ecs.known_modules import DEFINITION, SERVICE
from migrator._hcl.edits import is_covered
from migrator._hcl.overrides import ignored_by
from migrator._owners.terraform.address import Address
from migrator._owners.terraform.editor.locator import Locator
from migrator._owners.terraform.root import Root
from migrator._owners.terraform.state import Instance, State
from migrator._owners.terraform.steps.base import handed_over
from migrator._resources.ecs import family_of, revision_name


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


def find_managed(root: Root, addresses: Sequence[str], recalled: Sequence[Mapping[str, Any]]) -> list[Managed]:
    remembered = {each["address"]: Managed(**each) for each in recalled}
    known = remembered | services_in(root.state())
    held = [known[address] for address in handed_over(root, addresses, SERVICE, remembered)]
    return [
        replace(each, definitions=each.definitions or remembered.get(each.address, each).definitions) for each in held
    ]


def services_in(state: State) -> dict[str, Managed]:
    # By the ARN without its revision, since the same family can exist in another region or account of the same root.
    families: dict[str, list[Instance]] = {}
    for each in state.managed(DEFINITION):
        families.setdefault(each.attributes["arn"].rpartition(":")[0], []).append(each)
    return {each.address: _managed(each, families) for each in state.managed(SERVICE)}


def _managed(service: Instance, families: Mapping[str, list[Instance]]) -> Managed:
    attributes = service.attributes
    revision = revision_name(attributes.get("task_definition") or "")
    prefix = (attributes.get("arn") or attributes["id"]).partition(":service/")[0]
    of_family = families.get(f"{prefix}:task-definition/{family_of(revision)}", [])
    exact = [each for each in of_family if revision_name(each.attributes["arn"]) == revision]
    return Managed(
        address=service.address,
        arn=f"{prefix}:service/{service.import_id}",
        revision=revision,
        desired_count=attributes.get("desired_count"),
        tag_keys=sorted({*(attributes.get("tags_all") or {}), *(attributes.get("tags") or {})}),
        definitions=[each.address for each in exact or of_family],
    )


def replaces_deploys(places: Locator, definition: str) -> bool:
    """Whether a plan after a deploy would take the new revision for its own, and replace it."""
    is_tracking = any(each.attributes.get("track_latest") for each in places.held(definition))
    declared = places.declarations(definition)
    return bool(is_tracking and declared) and not is_covered("container_definitions", ignored_by(declared))


def tracks_unsafely(places: Locator, definition: str) -> bool:
    """Whether a plan after a deploy would replace the live revision, and so deregister it."""
    held = [each.attributes for each in places.held(definition)]
    is_exposed = any(each.get("track_latest") and not each.get("skip_destroy") for each in held)
    return is_exposed and ignored_by(places.declarations(definition)) != ["all"]


def block_of(address: str) -> str:
    return address.removesuffix(Address.parse(address).key)


def other_users(places: Locator, handed: Sequence[Managed]) -> list[str]:
    """Services that stay with Terraform, and use a task definition of those that are handed over."""
    definitions = {address for each in handed for address in each.definitions}
    ours = {places.now(each.address) for each in handed}
    others = [each for each in services_in(places.state).values() if places.now(each.address) not in ours]
    return [each.address for each in others if definitions & set(each.definitions)]
