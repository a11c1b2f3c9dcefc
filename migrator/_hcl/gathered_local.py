"""The local that stands for a block that has lost instances, for whatever read the block as a whole."""

import re
from collections.abc import Collection, Mapping

from migrator._errors import BlockedError
from migrator._hcl.document import Block, ancestors
from migrator._hcl.edits import add_after, assignments, block_lines
from migrator._hcl.module import Module
from migrator._hcl.references import Reference
from migrator._hcl.split import header, is_collection, may_reach

_AS_LIST = "[for index in range(length(local."


def gatherer(address: str, as_list: bool = False) -> str:
    return f"local.{address.replace('.', '_')}{'_list' * as_list}"


def is_gathering(reference: Reference) -> bool:
    """Whether a reference only hands whole instances on to a local."""
    if reference.block.kind != "locals" or reference.attribute:
        return False
    expression = reference.block.expression(reference.argument) or ""
    is_argument = sum(each.type == "expression" for each in ancestors(reference.node)) == 2
    return expression.startswith(_AS_LIST) or (reference.is_whole and is_argument and expression.startswith("merge("))


def is_in_gatherer(reference: Reference, address: str) -> bool:
    return is_gathering(reference) and f"local.{reference.argument}" == gatherer(address)


def gather(module: Module, address: str, lost: str, as_list: bool) -> None:
    """Define the local from the block and an expression for the instances that it has lost, or add those to it."""
    if mine := [each for each in module.references(address) if is_in_gatherer(each, address)]:
        mine[0].document.splice(mine[0].end, mine[0].end, f", {lost}")
    elif module.references(gatherer(address, as_list)):
        name = gatherer(address).removeprefix("local.")
        listed = {f"{name}_list": f"{_AS_LIST}{name})) : local.{name}[index]]"} if as_list else {}
        define_locals(module, module.blocks(*header(address))[0], {name: f"merge({address}, {lost})", **listed})


def define_locals(module: Module, beside: Block, definitions: Mapping[str, str]) -> None:
    for name in definitions:
        for block in (block for each in module.documents(name, "locals") for block in each.blocks("locals")):
            if name in block.attributes():
                raise BlockedError(f"{block.where}: the local {name} is in the way of an edit", "Rename it.")
    add_after(beside, block_lines("locals", assignments(definitions)))


def attributes_read(module: Module, reference: Reference, keys: Collection[str]) -> set[str] | None:
    """What is read of these instances, through a reference to a block with `count` or `for_each`. None if unclear."""
    if reference.argument == "depends_on" or not may_reach(reference, keys):
        return set()
    if is_gathering(reference):
        further = [attributes_read(module, each, keys) for each in module.references(f"local.{reference.argument}")]
        return None if None in further else {name for names in further for name in names or ()}
    if not reference.is_whole:
        return {reference.attribute} if reference.attribute and (reference.key or reference.selector) else None
    document = reference.document
    if is_collection(reference):
        return _read_from(r"each\s*\.\s*value", document.source(reference.block.node))
    before = document.text[max(0, reference.node.start_byte - 200) : reference.node.start_byte].decode(errors="replace")
    after = document.text[reference.end : reference.end + 200].decode(errors="replace")
    if re.search(r"\b(keys|length)\(\s*\Z", before):
        return set()
    if re.search(r"\bvalues\(\s*\Z", before) and (splat := re.match(r"\s*\)(?:\[\*\]|\.\*)\.([\w-]+)", after)):
        return {splat[1]}
    loop = next((each for each in ancestors(reference.node) if each.type == "for_expr"), None)
    if loop and (item := re.search(r"\bfor\s+(?:[\w-]+\s*,\s*)?([\w-]+)\s+in\s+(?:values\(\s*)?\Z", before)):
        return _read_from(re.escape(item[1]), document.text[reference.end : loop.end_byte].decode(errors="replace"))
    return None


def _read_from(variable: str, text: str) -> set[str] | None:
    names = set(re.findall(rf"(?<![\w.-]){variable}(?![\w-])(?:\s*\.\s*([\w-]+))?", text))
    return None if "" in names else names
