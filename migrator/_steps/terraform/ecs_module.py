"""terraform-aws-modules/ecs has a second service block, which ignores deploys, and a switch between the two.

The switch alone would destroy the service and create another, so a `moved` block goes with it. The module is known by
that shape, wherever it comes from.
"""

import re

from migrator._errors import BlockedError
from migrator._hcl.document import Block
from migrator._hcl.edits import add_after, add_lines, assignments, block_lines, is_covered, set_attribute
from migrator._hcl.overrides import ignored_by
from migrator._steps.terraform.code import Code
from migrator._tools.terraform.address import Address, joined, parts

_SWITCH = "ignore_task_definition_changes"
_PLAIN = "aws_ecs_service.this"
_IGNORING = "aws_ecs_service.ignore_task_definition"
_FOR_KEYS = re.compile(r"contains\(\[(.*)\], (each\.key|count\.index)\)")


def _ignored_by_second_block(code: Code, address: str) -> list[str]:
    module = code.module_of(address)
    if not (module and module is not code.module and module.blocks("variable", _SWITCH)):
        return []
    return ignored_by(module.declarations("resource", *_IGNORING.split(".")))


def single_services(code: Code, address: str) -> list[str]:
    """The switch moves each service by itself, so an address of such a module stands for those that it takes in."""
    parsed = Address.parse(address)
    if parsed.local != _PLAIN or not _ignored_by_second_block(code, address):
        return [address]
    held = [*code.held(address), *code.state.within(parsed.prefix + _IGNORING)]
    return list(dict.fromkeys(f"{Address.parse(each.address).prefix}{_PLAIN}[0]" for each in held)) or [address]


def switch_to_ignoring(code: Code, address: str, names: list[str]) -> None:
    parsed, covered = Address.parse(code.now(address)), _ignored_by_second_block(code, address)
    if parsed.local != _PLAIN or not covered or not all(is_covered(name, covered) for name in names):
        return
    caller = code.tree.module(parsed.calls[:-1])
    call = code.tree.call(parsed.calls)
    assert caller and call
    present = call.expression(_SWITCH) if isinstance(call, Block) else "in JSON"
    if caller.origin or not (present in (None, "false", "true") or _FOR_KEYS.fullmatch(present or "")):
        raise _by_hand(code, parsed)
    if present != "true":
        # The call is what is edited, so it must not be in a module that serves others.
        code.isolate([joined([*parts(parsed.module)[:-1], (parts(parsed.module)[-1][0], "")])], f"set {_SWITCH}")
        _switch_on(code, Address.parse(code.now(address)), present)
    call = code.tree.call(Address.parse(code.now(address)).calls)
    assert isinstance(call, Block)
    add_after(call, _moved(joined(parts(parsed.module)[-1:])))
    code.moves_were_added()
    code.root.release.require("`moved` blocks")
    code.work.did("set", parsed.module, _SWITCH)


def _switch_on(code: Code, service: Address, present: str | None) -> None:
    call, key = code.tree.call(service.calls), parts(service.module)[-1][1][1:-1]
    assert isinstance(call, Block)
    earlier = _FOR_KEYS.fullmatch(present or "")
    keys = f"{earlier[1]}, {key}" if earlier else key
    value = f"contains([{keys}], {'count.index' if key.isdigit() else 'each.key'})" if key else "true"
    if present:
        set_attribute(call, _SWITCH, value)
    else:
        add_lines(call, assignments({_SWITCH: value}))


def _moved(module: str) -> list[str]:
    return block_lines("moved", assignments({"from": f"{module}.{_PLAIN}[0]", "to": f"{module}.{_IGNORING}[0]"}))


def _by_hand(code: Code, service: Address) -> BlockedError:
    modules = [code.tree.module(service.calls[:depth]) for depth in range(1, len(service.calls) + 1)]
    depth = next((n for n, each in enumerate(modules, 1) if each and each.origin), len(modules))
    call, key = code.tree.call(service.calls[:depth]), parts(service.module)[-1][1]
    assert call
    entry = f"in its entry {key[1:-1]} of `services`" if key and depth < len(modules) else "for this service alone"
    return BlockedError(
        f"{call.where}: {service.prefix}{_PLAIN} can ignore deploys only through that module's own switch",
        f"In that call, set `{_SWITCH} = true` {entry}, and add the block above to {code.root.path}: without it, "
        "the service is destroyed and created again. The module then ignores `load_balancer` too. Apply nothing, and "
        "run the same command again.",
        details=[line.replace("\t", "  ") for line in _moved(service.module)],
    )


def warn_of_load_balancer(code: Code, address: str) -> None:
    is_switched = Address.parse(code.now(address)).local == _IGNORING
    if is_switched and "load_balancer" in _ignored_by_second_block(code, address):
        code.work.warnings.append(
            f"With `{_SWITCH}`, {Address.parse(address).module} ignores `load_balancer` too, so Terraform no longer "
            "changes the service's target groups."
        )
