"""An import whose id is a secret. The code gets a variable, and only the run gives it a value."""

import re

from migrator._files import blob_id
from migrator._hcl.document import Block
from migrator._hcl.edits import assignments, block_lines
from migrator._hcl.module import Module
from migrator._steps.terraform.fence import fence_lines
from migrator._tools.terraform.address import Address

_WHY = "This plan would create it anew. Run `migrate run` to import it, and then `migrate tidy`."


def variable_for(address: str) -> str:
    # Keys that differ may have the same letters.
    mark = f"_{blob_id(address.encode())[:6]}" if '"' in address else ""
    return f"import_id_{re.sub(r'[^A-Za-z0-9_-]+', '_', address).strip('_')}{mark}"


def _fence_for(address: str) -> str:
    return f"awaits_{variable_for(address)}"


def import_lines(address: str) -> list[str]:
    name, parsed = variable_for(address), Address.parse(address)
    settings = {"description": '"A secret, which `migrate run` gives."', "type": "string", "default": '""'}
    blocks = [
        block_lines(f'variable "{name}"', assignments(settings)),
        block_lines("import", assignments({"for_each": f"compact([var.{name}])", "to": address, "id": "each.value"})),
    ]
    if not parsed.module:
        # Without the variable nothing is imported, so a colleague's apply would create it.
        blocks.append(fence_lines(_fence_for(address), [f"{address}.id"], _WHY))
    return [line for lines in blocks for line in ("", *lines)][1:]


def blocks_beside_the_import(root: Module, address: str) -> list[Block]:
    return [
        *root.blocks("variable", variable_for(address)),
        *root.blocks("resource", "terraform_data", _fence_for(address)),
    ]
