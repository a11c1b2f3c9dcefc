"""The local that stands for a block that has lost instances, for whatever read the block as a whole."""

from collections.abc import Collection, Iterable, Mapping

from migrator._errors import BlockedError
from migrator._hcl.document import Block, ancestors
from migrator._hcl.edits import add_after, assignments, block_lines
from migrator._hcl.module import Module
from migrator._hcl.references import Reference
from migrator._hcl.split import header, is_collection, may_reach
from migrator._hcl.syntax import Node, call_arguments, children, text_of
from migrator._hcl.traversals import attribute_name, suffixes, variables, whole_expression

_AS_LIST = "[for index in range(length(local."


def gatherer(address: str, as_list: bool = False) -> str:
    return f"local.{address.replace('.', '_')}{'_list' if as_list else ''}"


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
        for block in module.locals(name):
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
    if is_collection(reference):
        return _read_from(variables(reference.block.node), "each", "value")
    term, holder = reference.node, _begun_by(reference.node)
    call = holder.parent if holder and holder.type == "function_arguments" else None
    if call and (first := call_arguments(call)[0][0]).start_byte == term.start_byte:
        if (function := text_of(call.children[0])) != "values":
            return set() if function in ("keys", "length") else None
        match suffixes(call) if first.end_byte == reference.end else []:
            case [splat, read, *_] if splat.type in ("[*]", ".*") and attribute_name(read):
                return {attribute_name(read)}
        holder = _begun_by(call)
    if not (holder and holder.type == "for_intro" and holder.parent):
        return None
    later = (each for each in variables(holder.parent) if each.start_byte >= reference.end)
    return _read_from(later, text_of(children(holder, "identifier")[-1]))


def _begun_by(term: Node) -> Node | None:
    """What holds the expression that starts with this term."""
    expression = whole_expression(term)
    return expression.parent if expression.start_byte == term.start_byte else None


def _read_from(terms: Iterable[Node], variable: str, *path: str) -> set[str] | None:
    """The attributes that are read of a loop's item. None if the item is used in any other way."""
    ways = [(*map(attribute_name, suffixes(each)), "") for each in terms if text_of(each) == variable]
    names = {way[len(path)] for way in ways if way[: len(path)] == path}
    return None if "" in names else names
