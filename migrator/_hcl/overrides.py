"""What a block says once its overrides are laid over it, and where an edit must go to have an effect.

A block in JSON is changed through an override file, which also survives the JSON being generated again.
"""

from collections.abc import Mapping, Sequence

from migrator._errors import BlockedError
from migrator._hcl.document import Block
from migrator._hcl.edits import add_ignored, add_lines, append_block, assignments, ignored, set_attribute
from migrator._hcl.json_syntax import JsonBlock
from migrator._hcl.module import Module
from migrator._hcl.values import to_hcl

_OURS = "migrations_override.tf"


def _ignored(block: Block | JsonBlock) -> list[str]:
    return block.ignored() if isinstance(block, JsonBlock) else ignored(block)


def ignored_by(declarations: Sequence[Block | JsonBlock]) -> list[str]:
    """A later list replaces an earlier one, but nothing takes `all` back."""
    lists = [names for names in map(_ignored, declarations) if names]
    return ["all"] if ["all"] in lists else next(reversed(lists), [])


def _argument(block: Block | JsonBlock, name: str) -> str | None:
    if isinstance(block, Block):
        return block.expression(name)
    return to_hcl(block.body[name]) if name in block.body else None


def argument_of(declarations: Sequence[Block | JsonBlock], name: str) -> str | None:
    return next(filter(None, (_argument(each, name) for each in reversed(declarations))), None)


def block_for_ignoring(module: Module, header: Sequence[str]) -> Block:
    declarations = module.declarations(*header)
    last = next((each for each in reversed(declarations) if _ignored(each)), declarations[0])
    if isinstance(last, JsonBlock):
        add_ignored(_override(module, header, last), last.ignored())
        return _override(module, header, last)
    return last


def block_for_argument(module: Module, header: Sequence[str], name: str) -> Block:
    declarations = module.declarations(*header)
    last = next((each for each in reversed(declarations) if _argument(each, name)), declarations[0])
    return last if isinstance(last, Block) else _override(module, header, last)


def set_arguments_of(module: Module, header: Sequence[str], wanted: Mapping[str, str]) -> None:
    new = {}
    for name, expression in wanted.items():
        if name in (block := block_for_argument(module, header, name)).attributes():
            set_attribute(block, name, expression)
        else:
            new[name] = expression
    while new:
        block = block_for_argument(module, header, next(iter(new)))
        here = [name for name in new if block_for_argument(module, header, name).path == block.path]
        add_lines(block_for_argument(module, header, here[0]), assignments({name: new.pop(name) for name in here}))


def _override(module: Module, header: Sequence[str], block: JsonBlock) -> Block:
    document = module.document(_OURS)
    if not document.blocks(*header):
        append_block(document, [f"{header[0]} {' '.join(map(to_hcl, header[1:]))} {{}}"])
    order = [each.path for each in module.declarations(*header)]
    if order.index(block.path) > order.index(document.path):
        raise BlockedError(
            f"{block.where}: this override of {'.'.join(header[1:])} is in JSON, which is not edited",
            "Move it into a .tf override file first.",
        )
    return document.blocks(*header)[0]
