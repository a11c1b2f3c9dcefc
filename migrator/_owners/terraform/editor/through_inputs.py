"""Has a module ignore or set something of a resource by the module's own inputs, with no edit to its code."""

from collections.abc import Mapping, Sequence
from typing import Any

from migrator._hcl.edits import is_covered
from migrator._hcl.overrides import argument_of, ignored_by
from migrator._owners.terraform.address import Address, covers
from migrator._owners.terraform.editor.code_editor import CodeEditor, NotByInputs
from migrator._owners.terraform.editor.known_modules import SERVICE, inputs_for_ignoring
from migrator._owners.terraform.editor.module_inputs import ModuleInstance, scope_of
from migrator._words import listing


def may_take_inputs(editor: CodeEditor, address: str) -> bool:
    """In a module of the user's own, only a switch that it has already is better than an edit."""
    if editor.is_remote(address):
        return True
    module = editor.module_of(address)
    try:
        return bool(module and module is not editor.module and inputs_for_ignoring(module))
    except NotByInputs:
        return False


def instances_of(editor: CodeEditor, address: str) -> list[str]:
    """Inputs move each instance by itself, so an address stands for those that it takes in, or once did."""
    if Address.parse(address).type == "module" or not may_take_inputs(editor, address):
        return [address]
    moved = [
        e.source for each in editor.state.managed(Address.parse(address).type) for e in editor.moves_to(each.address)
    ]
    found = [each for each in (*(one.address for one in editor.state.within(address)), *moved) if covers(address, each)]
    return list(dict.fromkeys(found)) or [address]


def ignore_by_inputs(editor: CodeEditor, address: str, names: Sequence[str]) -> None:
    """Such a module has a block for each choice. Switching alone would destroy the service, so it is moved too."""
    if Address.parse(address).type != SERVICE:
        raise NotByInputs("`ignore_changes` cannot come from one")
    module = editor.module_of(address)
    assert module
    inputs, instance = inputs_for_ignoring(module), ModuleInstance(editor, address)
    switches, module, old = instance.switches(), instance.scope.module, editor.now(address)
    instance.set_inputs(inputs)
    instance.require_alike_elsewhere(switches, [Address.parse(old).local])
    blocks = {
        name: module.declarations("resource", SERVICE, name)
        for name in dict.fromkeys(each.labels[1] for each in module.declarations("resource", SERVICE))
    }
    chosen = [name for name, declared in blocks.items() if instance.scope.has_instances(declared) is not False]
    given = f"with {listing(inputs)}"
    if len(chosen) != 1 or not argument_of(blocks[chosen[0]], "count"):
        raise NotByInputs(f"{given}, its code does not plainly choose one of its {SERVICE} blocks by `count`")
    if lacking := [name for name in names if not is_covered(name, ignored_by(blocks[chosen[0]]))]:
        raise NotByInputs(f"{given}, its {SERVICE}.{chosen[0]} still does not ignore {listing(lacking)}")
    instance.add_below_the_call([instance.moved(old, f"{instance.address}.{SERVICE}.{chosen[0]}[0]")])
    before = ignored_by(blocks[Address.parse(old).name])
    if more := [f"`{name}`" for name in ignored_by(blocks[chosen[0]]) if name not in (*names, *before)]:
        editor.result.warnings.append(
            f"With `{'` and `'.join(inputs)}`, {instance.address} ignores {listing(more)} too, so Terraform no longer "
            "changes that."
        )


def input_for(editor: CodeEditor, address: str, argument: str) -> str:
    """The variable that gives a resource this argument, and that nothing else in its module reads."""
    module, expression = editor.module_of(address), argument_of(editor.declarations(address), argument) or ""
    name = expression.removeprefix("var.")
    if not module or module is editor.module or not (name != expression and module.declarations("variable", name)):
        return ""
    return name if sum(each.block.kind != "variable" for each in module.references(expression)) == 1 else ""


def has_by_inputs(editor: CodeEditor, address: str, argument: str, value: Any) -> bool:
    name = input_for(editor, address, argument)
    return bool(name) and scope_of(editor.tree, Address.parse(editor.now(address)).module).variable(name) == value


def set_by_inputs(editor: CodeEditor, address: str, values: Mapping[str, Any]) -> None:
    names = {argument: input_for(editor, address, argument) for argument in values}
    if lacking := [argument for argument, name in names.items() if not name]:
        raise NotByInputs(f"none of them gives {listing(lacking)} to this resource alone")
    ModuleInstance(editor, address).set_inputs({names[argument]: value for argument, value in values.items()})
