"""An import whose id is a secret. The code gets a variable, and only the run gives it a value."""

import re

from migrator._files import blob_id
from migrator._hcl.document import Block
from migrator._hcl.edits import append_block, assignments, block_lines
from migrator._hcl.module import Module
from migrator._owners.terraform.address import Address
from migrator._owners.terraform.editor.locator import Locator
from migrator._owners.terraform.editor.root_editor import RootEditor
from migrator._owners.terraform.fence import fence_lines
from migrator._owners.terraform.steps.edit import MIGRATIONS_FILE

_WHY = "This plan would create it anew. Run `migrate run` to import it, and then `migrate tidy`."


def variable_for(address: str) -> str:
    # Keys that differ may have the same letters.
    mark = f"_{blob_id(address.encode())[:6]}" if '"' in address else ""
    return f"import_id_{re.sub(r'[^A-Za-z0-9_-]+', '_', address).strip('_')}{mark}"


def _fence_for(address: str) -> str:
    return f"awaits_{variable_for(address)}"


def add_import(code: RootEditor, address: str) -> None:
    code.root.release.require("imports of a secret id")
    name, document, parsed = variable_for(address), code.module.document(MIGRATIONS_FILE), Address.parse(address)
    settings = {"description": '"A secret, which `migrate run` gives."', "type": "string", "default": '""'}
    append_block(document, block_lines(f'variable "{name}"', assignments(settings)))
    arguments = {"for_each": f"compact([var.{name}])", "to": address, "id": "each.value"}
    append_block(document, block_lines("import", assignments(arguments)))
    # Without the variable nothing is imported, so a colleague's apply would create it.
    if home := _module_to_fence(code, address):
        # In the run's own plan, the gate says better what would be replaced.
        unless = f'var.{name} != ""' if home is code.module else ""
        lines = fence_lines(_fence_for(address), [f"{parsed.local}{parsed.key}.id"], _WHY, unless)
        append_block(home.document(MIGRATIONS_FILE), lines)
        code.result.warnings.append(f"Until `migrate tidy`, any plan that would create or replace {address} fails.")
    else:
        code.result.warnings.append(
            f"Hold applies back until the run has imported {address}: they would create it anew."
        )
    if code.root.setup.is_hcp:
        code.result.warnings.append(f"Set the variable {name} for the run on HCP Terraform that imports {address}.")


def _module_to_fence(code: RootEditor, address: str) -> Module | None:
    """In a module that has other uses, a fence would stop those too."""
    module = None if code.is_remote(address) else code.module_of(address)
    if module and module is not code.module:
        return (
            None
            if "[" in Address.parse(address).module or code.uses_of(module) > 1 or code.callers.beyond_the_root(module)
            else module
        )
    return module


def blocks_beside_the_import(places: Locator, address: str) -> list[Block]:
    if not (variables := places.tree.root.blocks("variable", variable_for(address))):
        return []
    home = None if places.is_remote(address) else places.module_of(address)
    return [*variables, *(home.blocks("resource", "terraform_data", _fence_for(address)) if home else ())]
