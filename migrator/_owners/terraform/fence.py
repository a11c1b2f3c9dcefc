"""A block that makes every plan fail for as long as it would create some resources."""

from collections.abc import Iterable

from migrator._hcl.edits import block_lines


def fence_lines(name: str, values: Iterable[str], comment: str, unless: str = "") -> list[str]:
    """The values are not known in such a plan, and `count` must be. Otherwise it is 0, so the state never has it."""
    items = [f'\ttry({each}, ""),' for each in dict.fromkeys(values)]
    lifted = f"{unless} ? 0 : " if unless else ""
    body = [f"count = {lifted}sha1(jsonencode([ # {comment}", *items, '])) == "" ? 1 : 0']
    return block_lines(f'resource "terraform_data" "{name}"', body)
