"""Letting go of resources without destroying them."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from migrator._hcl.document import Block
from migrator._hcl.edits import add_after, append_block, block_lines, remove_block, remove_nested, replace_block
from migrator._hcl.module import Module, is_override
from migrator._hcl.split import as_key, header
from migrator._hcl.tree import Calls
from migrator._owners.terraform.address import Address, containers, contains, parts, without_keys
from migrator._owners.terraform.editor.isolator import Departure, drop_imports, refuse_json_references
from migrator._owners.terraform.editor.leaving_outputs import LeavingOutputs
from migrator._owners.terraform.editor.locator import destroys
from migrator._owners.terraform.editor.references import Leaving, Rewiring, safe_to_copy
from migrator._owners.terraform.editor.removed_blocks import removed_lines
from migrator._owners.terraform.editor.root_editor import RootEditor
from migrator._owners.terraform.editor.switch_off import switch_off
from migrator._owners.terraform.editor.through_inputs import instances_of
from migrator._owners.terraform.inputs import Expected, ResourceAddress
from migrator._owners.terraform.rollback.changes import reimport
from migrator._owners.terraform.secret_imports import blocks_beside_the_import
from migrator._owners.terraform.state import Instance
from migrator._owners.terraform.steps.base import not_in_state
from migrator._owners.terraform.steps.edit import MIGRATIONS_FILE, TerraformEdit
from migrator.sdk import BlockedError, Blockers, OneOrMany

_COPY_FIRST = (
    "That file is in a copy of the module, which this run would have made. Make that copy yourself, point `source` at "
    "it, run `terraform init`, and apply nothing."
)
_BY_HAND = "put a `removed` block with `lifecycle { destroy = false }` in the place of its block"


class TerraformForget(TerraformEdit):
    """Take resources out of the code and the state, and leave them running.

    A `removed` block takes each one's place. What referred to its name, id or ARN gets the same value another way:
    from a data source, from the block's own expression, or as a literal. So does what read a module's outputs. Any
    other reference blocks.
    """

    uses = "terraform.forget"

    resources: OneOrMany[ResourceAddress] = Field(description="The addresses: of resources, instances or modules.")

    def edit(self, code: RootEditor) -> None:
        run, work = code.run, code.result
        forgotten = dict(run.recall().get("forgotten", {}))
        addresses = list(dict.fromkeys(self.resources))
        blockers = Blockers()
        for address in list(addresses):
            if held := code.held(address):
                forgotten[address] = [
                    ("arn" not in each.sensitive and each.attributes.get("arn")) or each.address for each in held
                ]
            elif not (code.removal(address) or address in forgotten):
                blockers.add(not_in_state(code.root, address))
                addresses.remove(address)
        with blockers.collect():
            rewirings = forget(code, addresses)
        blockers.raise_all()
        # The code is rewired once, for whichever environment comes first.
        everywhere = run.manifest.recall_by_environment(run.step_id).values()
        rewired = [*(facts.get("rewired", {}) for facts in everywhere), work.rewired]
        stand_ins = [*(facts.get("locals", {}) for facts in everywhere), *(each.locals for each in rewirings)]
        work.facts = {"forgotten": forgotten, "rewired": {name: e[name] for e in rewired for name in e}}
        for name, (instance, attribute) in (
            {n: e[n] for e in stand_ins for n in e}.items() if code.shared.others else ()
        ):
            work.facts.setdefault("locals", {})[name] = [instance, attribute]
            if (value := safe_to_copy(code.state.instances.get(instance), attribute)) is not None:
                _define_local(code, name, value)


def forget(code: RootEditor, addresses: Sequence[str]) -> list[Rewiring]:
    code.root.release.require("`removed` blocks")
    # What lies within another of them goes with it.
    named = set(addresses)
    addresses = [each for each in addresses if named.isdisjoint(containers(each)[:-1])]
    addresses = [e for each in addresses for e in (instances_of(code, each) if code.is_remote(each) else [each])]
    blockers = Blockers()
    for address in addresses:
        with blockers.collect():
            _refuse_destruction(code, address)
    for held in (each for address in addresses for each in code.held(address)):
        while ours := blocks_beside_the_import(code, held.address):
            remove_nested(ours[-1])
    for some in _by_remote_call(code, addresses):
        with code.trying_inputs(some):
            code.result.rewired |= switch_off(code, some)
    declared = [
        each
        for each in addresses
        if code.declarations(each) and (code.held(each) or ("[" not in each and not code.is_remote(each)))
    ]
    departures: list[Departure] = []
    with blockers.collect():
        departures = code.isolate(declared, _BY_HAND, leaving=True)
    by_module: dict[Module, list[str]] = {}
    for address in addresses:
        is_switched_off = code.now(address) != address and code.tree.first_remote(Address.parse(address).calls)
        if is_switched_off and not code.declarations(address):
            continue
        if (module := code.module_of(address)) and not module.origin and (code.held(address) or address in declared):
            by_module.setdefault(module, []).append(address)
    rewirings = []
    if blockers.found:
        # The root's whole blocks need no isolating, so their references can still be checked.
        whole = [each for each in by_module.get(code.module, ()) if "[" not in each]
        by_module = {code.module: whole} if whole else {}
    for module, some in by_module.items():
        found = len(blockers.found)
        with blockers.collect():
            rewirings.append(_take_out(code, module, some, departures))
            code.result.rewired |= rewirings[-1].rewired
        for error in blockers.found[found:] if any(path.parent == module.folder for path in code.tree.copies) else ():
            error.remedy = f"{_COPY_FIRST} {error.remedy}"
    blockers.raise_all()
    for address in addresses:
        if code.held(address) and not code.removal(address):
            # Its block, or a module above it, is gone already.
            target = without_keys(code.now(address))
            append_block(code.module.document(MIGRATIONS_FILE), removed_lines(target, code.root.release))
            code.result.did("mark removed", target, "left running")
        _call_for_forgetting(code, address)
    return rewirings


def _by_remote_call(code: RootEditor, addresses: Sequence[str]) -> list[list[str]]:
    found: dict[Calls, list[str]] = {}
    for each in addresses:
        if code.is_remote(each) and code.held(each) and code.declarations(each):
            found.setdefault(code.tree.first_remote(Address.parse(code.now(each)).calls), []).append(each)
    return list(found.values())


def _holds_its_provider(code: RootEditor, address: str) -> bool:
    if Address.parse(address).type != "module":
        return False
    inside = (each for each in code.state.instances.values() if contains(address, each.address))
    return any(each.provider.startswith(f"{without_keys(address)}.") for each in inside)


def _call_for_forgetting(code: RootEditor, address: str) -> None:
    held, target = code.held(address), code.now(address)
    if _holds_its_provider(code, address):
        if code.root.setup.is_hcp:
            raise BlockedError(
                f"{address} holds its own `provider` block, so it leaves only by an edit to the state, which is not "
                "made on HCP Terraform",
                "Move the `provider` block to the root, pass it with `providers`, and apply that first.",
            )
        code.result.with_own_provider.append(address)
        code.result.inverse += map(reimport, held)
        code.result.warnings.append(
            f"{address} holds its own `provider` block, so from the merge until the run has written the state, "
            'every plan fails with "Provider configuration not present".'
        )
        return
    places = [code.now(each.address) for each in held]
    code.await_moves(address, code.result)
    if code.tree.first_remote(Address.parse(address).calls):
        # What its module's inputs would have destroyed with it.
        for other in code.state.within(Address.parse(address).module):
            code.await_moves(other.address, code.result)
    for each in dict.fromkeys(target if contains(target, place) else place for place in places):
        code.result.awaited.append(Expected(address=each, action="forget"))
    code.result.inverse += map(reimport, held)


def _take_out(code: RootEditor, module: Module, addresses: Sequence[str], departures: Sequence[Departure]) -> Rewiring:
    spares = {each.spare: each for each in departures if each.module is module}
    instances: dict[str, dict[str, list[Instance]]] = {}
    for address in addresses:
        parsed = Address.parse(code.now(address))
        by_key = instances.setdefault(parsed.local, {})
        for held in code.held(address):
            by_key.setdefault(parts(code.now(held.address))[len(parsed.calls)][1][1:-1], []).append(held)
    leaving = [
        Leaving(spares[local].address, {key: by_key[as_key(key)] for key in spares[local].keys}, spares[local])
        if local in spares
        else Leaving(local, by_key)
        for local, by_key in instances.items()
    ]
    if module is not code.module or any(key for by_key in instances.values() for key in by_key):
        elsewhere = code.serves_other_states()
        varies = elsewhere or code.uses_of(module) > 1
        leaving = [
            replace(
                each,
                keys_may_vary=varies,
                values_may_vary=elsewhere and bool(each.departure or module is not code.module),
            )
            for each in leaving
        ]
    for each in leaving:
        _refuse_json(module, each.address)
    prefix = without_keys(Address.parse(code.now(addresses[0])).prefix)
    calls = [each for each in addresses if Address.parse(each).type == "module"]
    rewiring = Rewiring(module, leaving, code.result, bool(code.shared.others), prefix, LeavingOutputs(code, calls))
    rewiring.run()
    drop_imports(code.module, [code.now(each) for each in addresses])
    for address in _mark_removed(code, module, leaving, prefix):
        code.result.did("mark removed", prefix + address, "left running")
    return rewiring


def _refuse_json(module: Module, address: str) -> None:
    if in_json := module.in_json(*header(address)):
        raise BlockedError(
            f"{in_json[0].where}: {address} is declared in JSON, which is not edited",
            "Take it out of that file, or of what generates it, with whatever refers to it. Apply nothing, and run "
            "the same command again: it adds the `removed` block that keeps the resource from being destroyed.",
        )
    if not any(each.address("from") == address for each in module.in_json("removed")):
        refuse_json_references(module, address)


def _mark_removed(code: RootEditor, module: Module, leaving: Sequence[Leaving], prefix: str) -> list[str]:
    """In the block's own place where there is one, so that no file is ever without both. Returns those so marked."""
    release = code.root.release
    for spare in (each.departure.spare for each in leaving if each.departure):
        moves = [each for each in module.blocks_about("moved", spare) if contains(spare, each.address("to"))]
        add_after(moves[-1], removed_lines(spare, release))
    edits: list[tuple[Block, str]] = []
    marked = [each.departure.spare for each in leaving if each.departure]
    for address in (each.address for each in leaving if not each.departure):
        blocks, is_marked = module.blocks(*header(address)), bool(code.removal(prefix + address))
        # In an override file, a `removed` block would have no effect.
        own = None if is_marked else next((each for each in blocks if not is_override(each.path)), None)
        edits += [(each, address if each is own else "") for each in blocks]
        marked += [address] if own or (blocks and is_marked) else []
    # From the end of each file, so that the blocks before stay where they were found.
    for block, address in sorted(edits, key=lambda each: -each[0].node.start_byte):
        if address:
            replace_block(block, removed_lines(address, release))
        else:
            remove_block(block)
    return marked


def _refuse_destruction(code: RootEditor, address: str) -> None:
    if (block := code.removal(address)) and destroys(block, by_default=not code.root.release.is_opentofu):
        raise BlockedError(
            f"{block.where}: this `removed` block would destroy {address}",
            "Give it `lifecycle { destroy = false }`, or delete it.",
        )


def _define_local(code: RootEditor, name: str, value: object) -> None:
    block = next((each for each in code.module.blocks("locals") if name in each.attributes()), None)
    if not block:
        lines = block_lines("locals", [f"{name} = {code.shared.expression(value)}"])
        append_block(code.module.document(MIGRATIONS_FILE), lines)
    if not block or code.shared.add_own(block, name, value):
        code.result.did("set", f"local.{name}")
