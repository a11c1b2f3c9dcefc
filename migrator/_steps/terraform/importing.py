"""Bringing a live resource under Terraform."""

import re

from pydantic import Field

from migrator._engine.context import Run
from migrator._errors import BlockedError
from migrator._hcl.edits import append_block, assignments, block_lines
from migrator._hcl.module import Module
from migrator._hcl.values import plain_string
from migrator._secrets import strings_in
from migrator._steps.inputs import Text
from migrator._steps.terraform.editing import MIGRATIONS_FILE, TerraformEdit, Work, require_version
from migrator._steps.terraform.inputs import Expected, ResourceAddress
from migrator._steps.terraform.root import Root
from migrator._steps.terraform.sharing import SharedRoot
from migrator._tools.terraform.address import Address, without_keys
from migrator._tools.terraform.state import Instance
from migrator._words import did_you_mean

_JOINERS = r"[/_:,|@]"


class TerraformImport(TerraformEdit):
    """Import resources whose blocks are in the code. An import that would also change the live resource blocks."""

    uses = "terraform.import"

    resources: dict[ResourceAddress, Text] = Field(description="For each address, the id to import.")

    def _edit(self, run: Run, root: Root, module: Module, work: Work) -> None:
        require_version(root, (1, 5), "`import` blocks")
        if run._context.secrets.redact_declared(self.resources) != self.resources:
            raise BlockedError("a secret would be written into the code as an id", "Write that `import` block by hand.")
        written = {"".join((each.expression("to") or "").split()): each for each in module.blocks("import")}
        shared, new = SharedRoot(run, root), []
        for address, wanted in self.resources.items():
            block = written.get("".join(address.split()))
            if block and plain_string(block.expression("id") or "") not in (None, wanted):
                raise BlockedError(
                    f"{block.where}: {address} is imported there with another id", "Correct one of them."
                )
            if held := root.state().instances.get(address):
                if not _is_same(held, wanted):
                    raise BlockedError(
                        f"{address} is in the state of {root.label} already, with another id than {wanted}",
                        "Choose another address, or forget that resource first. If it is the same one, skip this step.",
                    )
                continue
            _refuse_second_owner(root, address, wanted, self.resources)
            work.awaited.append(Expected(address=address, action="import", source=wanted))
            if not block:
                _require_block(module, address)
                new.append((address, wanted))
        for address, wanted in self.resources.items() if shared.others else ():
            if (found := module.blocks_naming("import", "to", address)) and shared.add_own(found[0], "id", wanted):
                work.did("add import", address)
        elsewhere = shared.inputs_elsewhere(TerraformImport)
        for address, wanted in new:
            ids = {name: step.resources[address] for name, step in elsewhere.items() if address in step.resources}
            lines = block_lines("import", assignments({"to": address, "id": shared.expression(wanted, ids)}))
            append_block(module.document(MIGRATIONS_FILE), lines)
            work.did("add import", address)


def _is_same(held: Instance, import_id: str) -> bool:
    """An import id is often not the state's id, but several of the resource's attributes joined."""
    values = set(strings_in(held.attributes))
    if import_id in values or any(value.endswith((f"/{import_id}", f":{import_id}")) for value in values):
        return True
    known = {part for value in values for part in re.split(_JOINERS, value)}
    parts = re.split(_JOINERS, import_id)
    return len(parts) > 1 and set(parts) <= known


def _refuse_second_owner(root: Root, address: str, import_id: str, others: dict[str, str]) -> None:
    kind = Address.parse(address).type
    # Only an ARN or an id with a random part is the same thing in every region and account.
    unique = import_id.startswith("arn:") or any(
        len(part) >= 12 and not part.isalpha() for part in import_id.split("-")
    )
    twins = [
        each.address
        for each in root.state().managed(kind)
        if import_id in (each.attributes.get("id"), each.attributes.get("arn"))
    ]
    twins += [
        other
        for other, same in others.items()
        if same == import_id and other != address and Address.parse(other).type == kind
    ]
    if unique and twins:
        raise BlockedError(
            f"{import_id} would have two owners in {root.label}: {address} and {twins[0]}",
            "To give a resource a new address, use `terraform.move`.",
        )


def _require_block(module: Module, address: str) -> None:
    first, second = without_keys(address).split(".")[:2]
    kind, *labels = Address("", first, second, "").block
    if not module.blocks(kind, *labels) and not module.may_declare_elsewhere(*labels):
        known = [".".join(each.labels) for each in module.blocks("resource", first)]
        raise BlockedError(
            f"no block for {address} in the code of {module.label}",
            "Write the resource's block first. " + (did_you_mean(address, known, "blocks") if known else ""),
            about=address,
        )
