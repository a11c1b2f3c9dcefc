"""Bringing a live resource under Terraform."""

import re

from pydantic import Field

from migrator._errors import BlockedError
from migrator._hcl.edits import append_block, assignments, block_lines
from migrator._secrets import strings_in
from migrator._steps.inputs import Text
from migrator._steps.terraform.code import Code
from migrator._steps.terraform.editing import MIGRATIONS_FILE, TerraformEdit
from migrator._steps.terraform.inputs import Expected, ResourceAddress
from migrator._steps.terraform.root import Root
from migrator._tools.terraform.address import Address
from migrator._tools.terraform.state import Instance

_JOINERS = r"[/_:,|@]"


class TerraformImport(TerraformEdit):
    """Import resources whose blocks are in the code. An import that would also change the live resource blocks."""

    uses = "terraform.import"

    resources: dict[ResourceAddress, Text] = Field(description="For each address, the id to import.")

    def _edit(self, code: Code) -> None:
        root, module, work, shared = code.root, code.module, code.work, code.shared
        root.release.require("`import` blocks")
        if code.run._context.secrets.redact_declared(self.resources) != self.resources:
            raise BlockedError("a secret would be written into the code as an id", "Write that `import` block by hand.")
        written = {each.address("to"): each for each in module.declarations("import")}
        new, owners = [], _owners(root, self.resources)
        for address, wanted in self.resources.items():
            block = written.get(address)
            if block and block.string("id") not in (None, wanted):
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
            _refuse_second_owner(root, address, wanted, owners)
            work.awaited.append(Expected(address=address, action="import", source=wanted))
            if not block:
                _require_block(code, address)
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


def _owners(root: Root, imports: dict[str, str]) -> dict[tuple[str, str], list[str]]:
    """By type and id, the addresses that have that object or are about to."""
    found: dict[tuple[str, str], list[str]] = {}
    for kind in {Address.parse(address).type for address in imports}:
        for each in root.state().managed(kind):
            for name in ("id", "arn"):
                found.setdefault((kind, str(each.attributes.get(name))), []).append(each.address)
    for address, import_id in imports.items():
        found.setdefault((Address.parse(address).type, import_id), []).append(address)
    return found


def _refuse_second_owner(root: Root, address: str, import_id: str, owners: dict[tuple[str, str], list[str]]) -> None:
    # Only an ARN or an id with a random part is the same thing in every region and account.
    unique = import_id.startswith("arn:") or any(
        len(part) >= 12 and not part.isalpha() for part in import_id.split("-")
    )
    twins = [other for other in owners[Address.parse(address).type, import_id] if other != address]
    if unique and twins:
        raise BlockedError(
            f"{import_id} would have two owners in {root.label}: {address} and {twins[0]}",
            "To give a resource a new address, use `terraform.move`.",
        )


def _require_block(code: Code, address: str) -> None:
    try:
        code.declared(address)
    except BlockedError as error:
        error.remedy = f"Write the resource's block first. {error.remedy}" if error.about else error.remedy
        raise
