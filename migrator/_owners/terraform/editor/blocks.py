"""The blocks that carry a state change in the code."""

from collections.abc import Iterable

from migrator._hcl.edits import assignments, block_lines
from migrator._owners.terraform.release import Release


def moved_lines(source: str, target: str) -> list[str]:
    return block_lines("moved", assignments({"from": source, "to": target}))


def import_lines(address: str, expression: str, for_each: str = "") -> list[str]:
    each = {"for_each": for_each} if for_each else {}
    return block_lines("import", assignments(each | {"to": address, "id": expression}))


def removed_lines(address: str, release: Release) -> list[str]:
    if release.rejects_lifecycle_in_removed:
        caution = "# OpenTofu forgets it. Terraform would destroy it, for want of `lifecycle { destroy = false }`."
        return block_lines("removed", [caution, f"from = {address}"])
    return block_lines("removed", [f"from = {address}", "", *block_lines("lifecycle", ["destroy = false"])])


def fence_lines(name: str, values: Iterable[str], comment: str, unless: str = "") -> list[str]:
    """A block that makes every plan fail for as long as it would create some resources.

    The values are not known in such a plan, and `count` must be. Otherwise it is 0, so the state never has it.
    """
    items = [f'\ttry({each}, ""),' for each in dict.fromkeys(values)]
    lifted = f"{unless} ? 0 : " if unless else ""
    body = [f"count = {lifted}sha1(jsonencode([ # {comment}", *items, '])) == "" ? 1 : 0']
    return block_lines(f'resource "terraform_data" "{name}"', body)
