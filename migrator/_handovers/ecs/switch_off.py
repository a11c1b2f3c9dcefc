"""Forgets a resource of a module that cannot be edited.

An input switches it off, and it moves to an address that only a `removed` block names. What the same input would
destroy along with it moves to a block of its own, beside the call.
"""

import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

from migrator._handovers.ecs.kept_blocks import KEPT_TYPES, kept_block
from migrator._handovers.ecs.known_modules import DEFINITION, FAMILY, SERVICE, inputs_without
from migrator._hcl.dependents import owner
from migrator._hcl.document import Block
from migrator._hcl.evaluation import sources_of
from migrator._hcl.overrides import argument_of
from migrator._hcl.references import Reference
from migrator._hcl.traversals import object_items
from migrator._hcl.values import Expression
from migrator._owners.terraform.address import Address, joined, key_of, numbered, parts
from migrator._owners.terraform.cli import HIDDEN
from migrator._owners.terraform.editor.blocks import removed_lines
from migrator._owners.terraform.editor.code_editor import CodeEditor, NotByInputs
from migrator._owners.terraform.editor.isolator import drop_imports, is_free
from migrator._owners.terraform.editor.locator import Locator
from migrator._owners.terraform.editor.module_inputs import ModuleInstance, scope_of
from migrator._owners.terraform.editor.module_outputs import Keys, ModuleOutputs, spelt
from migrator._owners.terraform.editor.output_readers import as_handed_up, outputs_reading, rewire_readers
from migrator._owners.terraform.state import Instance
from migrator._words import listing


@dataclass
class _Switched:
    instance: ModuleInstance
    # The call as the code had it before this step.
    call_before: str
    # What stays with Terraform, by its new address in the caller.
    kept: dict[str, Instance] = field(default_factory=dict)
    # The parts of the call's value that change.
    changing: list[Keys] = field(default_factory=list)

    @property
    def own_key(self) -> Keys:
        key = key_of(Address.parse(self.instance.call_address).key)
        return () if key is None else (key,)


def switch_off(editor: CodeEditor, addresses: Sequence[str]) -> dict[str, list[str]]:
    """Returns the arguments that were rewired, by their blocks."""
    by_module: dict[str, list[str]] = {}
    for address in addresses:
        if Address.parse(address).type not in (SERVICE, DEFINITION):
            raise NotByInputs(f"none is known to switch off a {Address.parse(address).type}")
        by_module.setdefault(Address.parse(address).module, []).append(address)
    switched = [_switch(editor, some) for some in by_module.values()]
    # They are instances of one call, unless the module that holds the call has been split.
    by_call: dict[tuple[str, ...], list[_Switched]] = {}
    wanted: dict[str, list[Keys]] = {}
    for each in switched:
        by_call.setdefault((each.instance.caller_prefix, *each.instance.header), []).append(each)
        wanted.setdefault(each.call_before, []).extend(each.changing)
    outputs, rewired = ModuleOutputs(editor.run, editor.root, wanted), dict[str, list[str]]()
    for some in by_call.values():
        instance, changing = some[0].instance, [(*each.own_key, *keys) for each in some for keys in each.changing]
        stand_in = partial(_stand_in, editor, outputs, some)
        for name, argument in rewire_readers(instance.caller, instance.call, changing, stand_in):
            rewired.setdefault(instance.caller_prefix + name, []).append(argument)
    for name, arguments in rewired.items():
        editor.result.did("rewire", name, ", ".join(sorted(set(arguments))))
    return rewired


def _switch(editor: CodeEditor, addresses: Sequence[str]) -> _Switched:
    module, named = editor.module_of(addresses[0]), [each for address in addresses for each in editor.held(address)]
    assert module
    inputs = {name: e for each in named for name, e in _filled(inputs_without(module, each.type), each).items()}
    instance = ModuleInstance(editor, addresses[0])
    before = Locator(editor.root.tree(), editor.state).now(named[0].address)
    switched = _Switched(instance, joined(parts(before)[: len(parts(instance.call_address))]))
    inside = [each for each in editor.state.managed() if editor.now(each.address).startswith(f"{instance.address}.")]
    switches = instance.switches()
    instance.set_inputs(inputs)
    going = [each for each in inside if _is_switched_off(editor, instance, each, inputs)]
    if staying := [each.address for each in named if each not in going]:
        raise NotByInputs(f"with {listing(inputs)}, its code still has {listing(staying)}")
    others = [each for each in going if each not in named]
    if unknown := [each.address for each in others if each.type not in KEPT_TYPES]:
        raise NotByInputs(f"{listing(inputs)} would destroy {listing(unknown)} too")
    names_the_family = any(each.type == SERVICE and each not in going for each in inside)
    if (others or names_the_family) and instance.serves_other_states:
        raise NotByInputs(
            f"names of this state would be written into {editor.root.path}, which may serve other workspaces "
            "or backends"
        )
    instance.require_alike_elsewhere(switches, [Address.parse(editor.now(each.address)).local for each in named])
    places = {each.address: editor.now(each.address) for each in going}
    drop_imports(editor.module, list(places.values()))
    taken: dict[str, Instance] = {}
    for each in going:
        taken[_free_address(editor, instance, places[each.address], each in named, taken)] = each
    switched.kept = {address: each for address, each in taken.items() if each in others}
    blocks = []
    for address, each in taken.items():
        moved = instance.moved(places[each.address], address)
        if each in named:
            blocks += [moved, removed_lines(address, editor.root.release)]
            editor.result.did("mark removed", each.address, "left running")
        else:
            blocks += [
                kept_block(address, switched.kept, _from_the_call(instance, each), editor.run.secrets),
                moved,
            ]
            editor.result.did("add", instance.caller_prefix + address, f"for {each.address}")
    instance.add_below_the_call(blocks)
    if others:
        editor.result.warnings.append(
            f"With {listing(inputs)}, {instance.address} would destroy what {listing(switched.kept, 20)} now hold. "
            "Change those in their own blocks from now on: the module's inputs no longer reach them."
        )
    gone = {parts(place)[len(parts(instance.address))][0] for place in places.values()}
    switched.changing = _changing(editor, instance, {*gone, *(f"var.{name}" for name in inputs)})
    return switched


def _filled(inputs: Mapping[str, Any], held: Instance) -> dict[str, Any]:
    family = held.attributes.get("family")
    return {n: family if value == FAMILY else [family] if value == [FAMILY] else value for n, value in inputs.items()}


def _is_switched_off(editor: CodeEditor, instance: ModuleInstance, held: Instance, inputs: Mapping[str, Any]) -> bool:
    """Whether its block, or the call of a module on the way to it, has no instances any more."""
    path = parts(editor.now(held.address))
    for depth in range(len(parts(instance.address)), len(path)):
        scope = scope_of(editor.tree, joined(path[:depth]))
        declared = scope.module.declarations(*Address.parse(path[depth][0]).block)
        if not declared or scope.has_instances(declared) is False:
            return bool(declared)
        blocks = [each for each in declared if isinstance(each, Block)]
        read = {
            name for each in blocks for key in ("count", "for_each") for name in sources_of(scope.module, each, key)
        }
        is_unclear = scope.has_instances(declared) is None and read & {f"var.{name}" for name in inputs}
        if is_unclear and depth == len(parts(instance.address)):
            raise NotByInputs(f"its code does not plainly say what {listing(inputs)} does to {held.address}")
    return False


def _free_address(
    editor: CodeEditor, instance: ModuleInstance, address: str, is_forgotten: bool, taken: Mapping[str, object]
) -> str:
    inside, parsed = parts(address)[len(parts(instance.address)) :], Address.parse(address)
    keys = [key for _, brackets in inside if isinstance(key := key_of(brackets), str)]
    own = ["forgotten"] if is_forgotten else [each for each in [parsed.name, *keys] if each not in ("this", "default")]
    stem = re.sub(r"^(?=\d)|[^A-Za-z0-9]+", "_", "_".join([instance.name, *own]))
    names = (f"{parsed.type}.{name}" for name in numbered(stem))
    return next(e for e in names if e not in taken and is_free(editor, instance.caller, instance.caller_prefix, e))


def _from_the_call(instance: ModuleInstance, held: Instance) -> dict[str, Any]:
    call, shared = instance.call(), dict[str, Any]()
    given = call.attributes().get("providers")
    if given and (provider := (object_items(given) or {}).get("aws")):
        shared["provider"] = Expression(call.document.source(provider))
    if argument_of(instance.caller.declarations(*instance.header), "region"):
        shared["region"] = held.attributes.get("region")
    return shared


def _changing(editor: CodeEditor, instance: ModuleInstance, names: set[str]) -> list[Keys]:
    changing, path = outputs_reading(instance.scope.module, names), parts(instance.address)
    for depth in reversed(range(len(parts(instance.call_address)), len(path))):
        call, key = path[depth][0], key_of(path[depth][1])
        keyed = [each if key is None else (key, *each) for each in changing]
        changing = list(as_handed_up(scope_of(editor.tree, joined(path[:depth])).module, call, keyed))
    return list(dict.fromkeys(changing))


def _stand_in(
    editor: CodeEditor, outputs: ModuleOutputs, some: Sequence[_Switched], reference: Reference, keys: Keys
) -> Any:
    """References to the blocks that are kept, where those have the value; else the value itself."""
    switched, output = next(
        (each, one) for each in some for one in each.changing if keys[: len(whole := (*each.own_key, *one))] == whole
    )
    keys, literals = keys[len(switched.own_key) :], list[tuple[Keys, Any]]()
    name, reader = switched.instance.call_address + spelt(keys), switched.instance.caller_prefix + owner(reference)

    def in_code(at: Keys, value: Any) -> Any:
        if found := _in_kept_blocks(switched.kept, str(at[-1]), value):
            return found
        if isinstance(value, dict) and value and all(isinstance(each, dict) for each in value.values()):
            return {key: in_code((*at, key), each) for key, each in value.items()}
        literals.append((at, value))
        return value

    value = outputs.value(switched.call_before, output)
    try:
        value = in_code(keys, value if value is HIDDEN else reduce(operator.getitem, keys[len(output) :], value))
    except (LookupError, TypeError):
        raise NotByInputs(f"{reference.where}: {reader} reads {name}, which has no value") from None
    if not all(outputs.is_safe(*each) for each in literals):
        raise NotByInputs(
            f"{reference.where}: {reader} reads {name}, which would change, and is not written out since it may be "
            "secret or is not known"
        )
    if any(each for _, each in literals):
        if switched.instance.serves_other_states:
            raise NotByInputs(f"{reference.where}: {name} may be another in other workspaces or backends")
        editor.result.warnings.append(f"{reader} now has {name} written out. It will not follow later changes.")
    return value


def _in_kept_blocks(kept: Mapping[str, Instance], name: str, value: Any) -> Expression | None:
    for address, held in kept.items():
        own = held.attributes
        if (
            isinstance(value, dict)
            and own.get("arn")
            and (value.get("arn"), value.get("id")) == (own["arn"], own["id"])
        ):
            return Expression(address)
        # A role and its policy, or a service and its scaling policy, may have one name.
        kind = held.type.rpartition("_")[2]
        for attribute in ("arn", "name", "unique_id"):
            if name.endswith(f"{kind}_{attribute}") and value and own.get(attribute) == value:
                return Expression(f"{address}.{attribute}")
    return None
