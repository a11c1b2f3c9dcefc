"""Letting go of resources without destroying them."""

from pydantic import Field

from migrator._engine.context import Run
from migrator._errors import BlockedError
from migrator._hcl.edits import append_block, block_lines, remove_block, replace_block
from migrator._hcl.module import Module
from migrator._steps.inputs import OneOrMany
from migrator._steps.terraform.base import not_in_state
from migrator._steps.terraform.editing import MIGRATIONS_FILE, TerraformEdit, Work, cannot_edit, require_version
from migrator._steps.terraform.inputs import Expected, ResourceAddress
from migrator._steps.terraform.rewiring import Rewiring, safe_to_copy
from migrator._steps.terraform.root import Root
from migrator._steps.terraform.sharing import SharedRoot
from migrator._tools.terraform.address import Address


class TerraformForget(TerraformEdit):
    """Take resources out of the code and the state, and leave them running.

    A `removed` block takes each one's place. What referred to its name, id or ARN gets the same value another way:
    from a data source, from the block's own expression, or as a literal. Any other reference blocks.
    """

    uses = "terraform.forget"

    resources: OneOrMany[ResourceAddress] = Field(description="The addresses.")

    def _edit(self, run: Run, root: Root, module: Module, work: Work) -> None:
        require_version(root, (1, 7), "`removed` blocks")
        recalled = run._context.editor.recall(run._context.step_id)
        forgotten = dict(recalled.get("forgotten", {}))
        edited = []
        for address in dict.fromkeys(self.resources):
            held = root.state().within(address)
            marked = _has_removed_block(module, address)
            if held:
                work.awaited.append(Expected(address=address, action="forget"))
                forgotten[address] = [each.attributes.get("arn") or each.address for each in held]
            elif not (marked or address in forgotten):
                raise not_in_state(root, address)
            if not Address.parse(address).is_root_resource:
                if held and not marked:
                    raise cannot_edit(address)
            elif held or module.editable(*Address.parse(address).block):
                edited.append(address)
        shared = SharedRoot(run, root)
        rewiring = Rewiring(module, root.state(), edited, work, bool(shared.others))
        rewiring.run()
        for address in edited:
            _mark_removed(module, address, work)
        # The code is rewired once, for whichever environment comes first.
        everywhere = run._context.editor.recall_by_environment(run._context.step_id).values()
        earlier = {name: arguments for facts in everywhere for name, arguments in facts.get("rewired", {}).items()}
        work.facts = {"forgotten": forgotten, "rewired": earlier | rewiring.rewired}
        stand_ins = {name: source for facts in everywhere for name, source in facts.get("locals", {}).items()}
        for name, (instance, attribute) in (stand_ins | rewiring.locals).items() if shared.others else ():
            work.facts.setdefault("locals", {})[name] = [instance, attribute]
            if (value := safe_to_copy(root.state(), instance, attribute)) is not None:
                _define_local(shared, module, name, value, work)


def _define_local(shared: SharedRoot, module: Module, name: str, value: object, work: Work) -> None:
    block = next((each for each in module.blocks("locals") if name in each.attributes()), None)
    if not block:
        append_block(module.document(MIGRATIONS_FILE), block_lines("locals", [f"{name} = {shared.expression(value)}"]))
    if not block or shared.add_own(block, name, value):
        work.did("set", f"local.{name}")


def _has_removed_block(module: Module, address: str) -> bool:
    blocks = module.blocks_naming("removed", "from", address)
    for block in blocks:
        if not any(each.expression("destroy") == "false" for each in block.blocks("lifecycle")):
            raise BlockedError(
                f"{block.where}: this `removed` block would destroy {address}",
                "Give it `lifecycle { destroy = false }`, or delete it.",
            )
    return bool(blocks)


def _mark_removed(module: Module, address: str, work: Work) -> None:
    # An `import` block must have a resource block to go with it.
    while imports := [each.block for each in module.references(address) if each.block.kind == "import"]:
        remove_block(imports[0])
    lines = block_lines("removed", [f"from = {address}", "", *block_lines("lifecycle", ["destroy = false"])])
    marked = _has_removed_block(module, address)
    block = module.editable(*Address.parse(address).block)
    if block and marked:
        remove_block(block)
    elif block:
        # In the block's own place: one write, so the code is never without both.
        replace_block(block, lines)
    elif not marked:
        append_block(module.document(MIGRATIONS_FILE), lines)
    if block or not marked:
        work.did("mark removed", address, "left running")
