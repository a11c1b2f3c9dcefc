"""The block that has Terraform forget a resource."""

from migrator._hcl.edits import block_lines
from migrator._owners.terraform.release import Release


def removed_lines(address: str, release: Release) -> list[str]:
    if release.rejects_lifecycle_in_removed:
        caution = "# OpenTofu forgets it. Terraform would destroy it, for want of `lifecycle { destroy = false }`."
        return block_lines("removed", [caution, f"from = {address}"])
    return block_lines("removed", [f"from = {address}", "", *block_lines("lifecycle", ["destroy = false"])])
