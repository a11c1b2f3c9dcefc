"""Giving a resource a new address."""

from pydantic import Field

from migrator._engine.context import Run
from migrator._errors import BlockedError
from migrator._hcl.edits import append_block, assignments, block_lines
from migrator._hcl.module import Module
from migrator._steps.terraform.base import not_in_state
from migrator._steps.terraform.editing import MIGRATIONS_FILE, TerraformEdit, Work
from migrator._steps.terraform.inputs import Expected, ResourceAddress
from migrator._steps.terraform.root import Root
from migrator._tools.terraform.address import Address


class TerraformMove(TerraformEdit):
    """Move resources or modules to new addresses.

    Where only the name of a resource in the root changes, its block and the references to it are renamed. For any
    other move, change the code first, and run `terraform init` if that changes a module call.
    """

    uses = "terraform.move"

    resources: dict[ResourceAddress, ResourceAddress] = Field(description="For each address, the new one.")

    def _edit(self, run: Run, root: Root, module: Module, work: Work) -> None:
        state = root.state()
        for old, new in self.resources.items():
            arrived = state.within(new)
            # In a move to an instance key the new address lies within the old, and the other way round.
            waiting = [each for each in state.within(old) if each not in arrived or new in old]
            waiting = [each for each in waiting if each.address != new]
            if not waiting:
                if not arrived:
                    raise not_in_state(root, old)
                continue
            if any(each not in waiting for each in arrived):
                raise BlockedError(f"both {old} and {new} are in the state of {root.label}", "Choose a free address.")
            if not module.blocks_naming("moved", "from", old):
                lines = block_lines("moved", assignments({"from": old, "to": new}))
                append_block(module.document(MIGRATIONS_FILE), lines)
                work.did("add moved", new, f"from {old}")
            if _rename(module, Address.parse(old), Address.parse(new)):
                work.did("rename", old, f"to {new}")
            work.awaited.append(Expected(address=new, action="move", source=old))


def _rename(module: Module, old: Address, new: Address) -> bool:
    if old.module or new.module or old.key or new.key or old.type != new.type or old.type == "module":
        return False
    block = module.editable(*old.block)
    if block and module.blocks(*new.block):
        raise BlockedError(f"{block.where}: the code has blocks for both {old.local} and {new.local}", "Remove one.")
    if block:
        label = block.header[-1]
        block.document.splice(label.start_byte, label.end_byte, f'"{new.name}"')
    references = [each for each in module.references(old.local) if each.block.kind not in ("moved", "removed")]
    for reference in reversed(references):
        reference.document.splice(reference.node.start_byte, reference.address_end, new.local)
    return bool(block or references)
