"""Steps that change arguments inside a resource's block."""

import difflib
import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from migrator._engine.context import Run
from migrator._errors import BlockedError
from migrator._hcl.edits import add_ignored, add_lines, assignments, set_attribute
from migrator._hcl.module import Module
from migrator._hcl.values import to_hcl
from migrator._report.model import Reach
from migrator._steps.inputs import OneOrMany, as_text
from migrator._steps.terraform.editing import TerraformEdit, Work, root_block
from migrator._steps.terraform.inputs import Expected, ResourceAddress
from migrator._steps.terraform.inverses import reimport
from migrator._steps.terraform.root import Root
from migrator._steps.terraform.sharing import SharedRoot
from migrator._words import listing

_NAME = r"[A-Za-z_][\w-]*"
_META_ARGUMENTS = ("count", "for_each", "provider", "depends_on", "lifecycle")


def _checked_path(text: str) -> str:
    if text == "all" or not re.fullmatch(
        rf'{_NAME}(?:\.{_NAME}|\[\d+\]|\["(?:\$\$\{{|%%\{{|\\.|(?![$%]\{{)[^"\\\n])*+"\])*', text
    ):
        raise ValueError(f'{text} is not an attribute such as desired_count or tags["Name"]')
    return text


def _checked_name(text: str) -> str:
    if not re.fullmatch(_NAME, text) or text in _META_ARGUMENTS:
        raise ValueError(f"{text} is not the name of a resource's own argument")
    return text


AttributePath = Annotated[str, AfterValidator(_checked_path)]


class TerraformIgnoreChanges(TerraformEdit):
    """Add attributes to resources' `lifecycle.ignore_changes`. This needs no apply."""

    uses = "terraform.ignore_changes"
    reach = Reach.FILES

    resources: dict[ResourceAddress, OneOrMany[AttributePath]] = Field(
        description="For each address, the attributes that Terraform must leave alone."
    )

    def _edit(self, run: Run, root: Root, module: Module, work: Work) -> None:
        for address, names in self.resources.items():
            _refuse_misspelling(root, address, names)
            if added := add_ignored(root_block(module, address), names):
                work.did("ignore", address, listing(added))


def _refuse_misspelling(root: Root, address: str, names: list[str]) -> None:
    """An unknown name would break the code. One far from all that the state has may just be newer than the state."""
    known = {name for instance in root.state().within(address) for name in instance.attributes}
    for name in (re.split(r"[.\[]", each)[0] for each in names):
        if name not in known and (nearest := difflib.get_close_matches(name, known, n=1, cutoff=0.85)):
            raise BlockedError(f"{address} has no attribute {name}", f"Did you mean {nearest[0]}?")


class TerraformSet(TerraformEdit):
    """Set arguments of resources to plain values, and apply an update of those arguments alone."""

    uses = "terraform.set"
    reach = Reach.CLOUD

    resources: dict[ResourceAddress, dict[Annotated[str, AfterValidator(_checked_name)], Any]] = Field(
        description="For each address, the arguments and their values."
    )

    def _edit(self, run: Run, root: Root, module: Module, work: Work) -> None:
        if run._context.secrets.redact_declared(self.resources) != self.resources:
            raise BlockedError("a secret would be written into the code", "Use a sensitive Terraform variable.")
        elsewhere = SharedRoot(run, root).inputs_elsewhere(TerraformSet)
        if differing := [name for name, step in elsewhere.items() if step.resources != self.resources]:
            raise BlockedError(
                f"{root.path} also serves {listing(differing)}, where this step sets other values",
                "Take the values from a variable in the code, and let a `terraform.apply` expect the update.",
            )
        for address, values in self.resources.items():
            _refuse_misspelling(root, address, list(values))
            present = {name: root_block(module, address).expression(name) for name in values}
            wanted = {name: to_hcl(value) for name, value in values.items() if present[name] != to_hcl(value)}
            for name in wanted:
                if present[name] is not None:
                    set_attribute(root_block(module, address), name, wanted[name])
            if new := {name: expression for name, expression in wanted.items() if present[name] is None}:
                add_lines(root_block(module, address), assignments(new))
            if wanted:
                work.did("set", address, listing(wanted))
            held = [each.attributes for each in root.state().within(address)]
            if any(as_text(each.get(name)) != as_text(value) for each in held for name, value in values.items()):
                work.allowed.append(Expected(address=address, action="update", attributes=list(values)))
                work.inverse.append(work.allowed[-1])
                if values.get("track_latest"):
                    # The state will follow deploys, and the old code would replace the revision that it then holds.
                    work.inverse += map(reimport, root.state().within(address))
