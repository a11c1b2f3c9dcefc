"""Gives whatever reads outputs of a module the same values, where the module's new inputs would change them."""

import itertools
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from migrator._hcl.dependents import owner
from migrator._hcl.document import Block
from migrator._hcl.edits import add_after, block_lines
from migrator._hcl.evaluation import sources_of
from migrator._hcl.gathered_local import attributes_read
from migrator._hcl.module import Module
from migrator._hcl.references import Reference, replace_reference
from migrator._hcl.traversals import accesses, plain_key, tokens
from migrator._hcl.values import Call, Expression, assignment_lines, to_hcl
from migrator._owners.terraform.address import numbered
from migrator._owners.terraform.editor.isolator import names_an_address
from migrator._owners.terraform.editor.module_outputs import Keys, spelt


def outputs_reading(module: Module, names: Collection[str]) -> list[Keys]:
    """Those that take their value from any of these variables, resources or modules."""
    outputs = module.blocks("output")
    return [(each.labels[0],) for each in outputs if not sources_of(module, each, "value").isdisjoint(names)]


def as_handed_up(module: Module, call: str, changing: Sequence[Keys]) -> Iterator[Keys]:
    """Where parts of a call's value come out of the module that holds the call."""
    for (name,) in outputs_reading(module, [call]):
        block = module.blocks("output", str(name))[0]
        term, *rest = tokens(block.attributes()["value"])
        keys = [plain_key(each) for each in accesses(term)]
        if len(keys) != len(rest) or None in keys or f"{block.document.source(term)}.{keys[0]}" != call:
            yield (name,)
            continue
        for each in changing:
            if all(key == other for key, other in zip(keys[1:], each, strict=False)):
                yield (name, *each[len(keys) - 1 :])


def rewire_readers(
    caller: Module, call: Callable[[], Block], changing: Sequence[Keys], stand_in: Callable[[Reference, Keys], Any]
) -> Iterator[tuple[str, str]]:
    """`stand_in` gives the value of a changing part of the call, or of something in one.

    Yields what was edited, with the argument.
    """
    address = f"module.{call().labels[0]}"
    patched: dict[Keys, dict[Keys, Any]] = {}
    names: dict[Keys, str] = {}
    for position in reversed(range(len(caller.references(address)))):
        reference = caller.references(address)[position]
        if names_an_address(reference) or reference.argument == "depends_on":
            continue
        steps = accesses(reference.node)[1:]
        keys = [plain_key(each) for each in steps]
        read = [e for e in changing if all(key in (None, other) for key, other in zip(keys, e, strict=False))]
        plain = tuple(e for e in itertools.takewhile(lambda key: key is not None, keys) if e is not None)
        upto = replace(reference, end=steps[len(plain) - 1].end_byte if plain else reference.address_end)
        if len(plain) == len(steps):
            # A loop over the instances may read only some of their outputs.
            used = attributes_read(caller, replace(upto, key="", selector="", attribute=""), ['""'])
            read = [e for e in read if used is None or len(e) < len(plain) + 2 or e[len(plain) + 1] in used]
        if not read:
            continue
        yield owner(reference), reference.argument
        if len(plain) >= len(read[0]):
            expression = to_hcl(stand_in(reference, plain))
        else:
            patched.setdefault(plain, {}).update({each[len(plain) :]: stand_in(reference, each) for each in read})
            expression = f"local.{names.setdefault(plain, _free_local(caller, address, plain, names.values()))}"
        replace_reference(upto, expression)
    if patched:
        locals_ = {names[start]: _patched(address + spelt(start), parts) for start, parts in patched.items()}
        add_after(call(), block_lines("locals", assignment_lines(locals_)))


def _free_local(module: Module, address: str, keys: Keys, taken: Collection[str]) -> str:
    stem = re.sub(r"\W+", "_", "_".join([address, *map(str, keys)]), flags=re.ASCII)
    defined = {*taken, *(name for each in module.blocks("locals") for name in each.attributes())}
    return next(name for name in numbered(stem) if name not in defined)


def _patched(expression: str, parts: Mapping[Keys, Any]) -> Any:
    """The value of an expression, with these parts in place of its own."""
    if () in parts:
        return parts[()]
    inner = {
        key: _patched(expression + spelt((key,)), {each[1:]: parts[each] for each in parts if each[0] == key})
        for key in dict.fromkeys(each[0] for each in parts)
    }
    if all(isinstance(key, str) for key in inner):
        return Call("merge", [Expression(expression), inner])
    chosen = to_hcl({str(index): value for index, value in inner.items()})
    return Expression(f"[for index, value in {expression} : try({chosen}[index], value)]")
