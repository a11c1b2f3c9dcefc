"""Puts resources back into a state from its backups, where an import would change them."""

from collections.abc import Iterator, Sequence
from typing import Any

from migrator._engine.context import Run
from migrator._engine.observations import Done, Needed, Observation
from migrator._errors import ConflictAhead
from migrator._report.model import Change, Reach
from migrator._steps.terraform.inputs import Expected
from migrator._steps.terraform.inverses import is_in_a_module, needs_its_backup
from migrator._steps.terraform.merge import awaited_merge
from migrator._steps.terraform.restoring import StateStep
from migrator._steps.terraform.state_edits import StateToWrite
from migrator._tools.terraform.address import Address
from migrator._tools.terraform.state import State, rewritten, with_instances
from migrator._words import listing


class Reinstate(StateStep):
    """In a module that cannot be edited, nothing keeps an import or a move from carrying an update along."""

    inverse: list[Expected]

    def observe(self, run: Run) -> Observation:
        root = self._root(run)
        tree, state = root.tree(), root.state()
        remote = [e for e in self.inverse if is_in_a_module(e) and tree.first_remote(Address.parse(e.address).calls)]
        # HCP Terraform writes its own state.
        remote = [] if root.setup.is_hcp else remote
        moves = self._moves(remote, state)
        moved = rewritten(state, lambda address, held: [(moves.get(address, address), held)])
        wanted = [e for e in self.inverse if needs_its_backup(e) or (e in remote and e.action == "import")]
        places = {each.address: self._place(each.address, moved) for each in wanted}
        missing = [each for each, place in places.items() if not {each, place} & moved.instances.keys()]
        backups = sorted(_backups(run, state.lineage), key=lambda each: -each.serial) if missing else []
        sources = {address: next((each for each in backups if address in each.instances), None) for address in missing}
        if lost := [e.address for e in wanted if needs_its_backup(e) and not sources.get(e.address, True)]:
            raise ConflictAhead(
                f"no backup of this run has {listing(lost)}, since another apply forgot it before the run began",
                "Put the code back and import it by hand, which makes the next apply upgrade it, with its hooks. "
                "Then run the same command again.",
            )
        found = [(source, address, places[address]) for address, source in sources.items() if source]
        if not (moves or found):
            return Done("the state has them")
        if (merge := awaited_merge(run, root)) and not run.dry:
            raise merge
        changes = [Change("move", new, Reach.STATE, f"from {old}") for old, new in moves.items()]
        changes += [Change("restore", address, Reach.STATE, "from the backup") for _, address, _ in found]
        return StateToWrite(changes, state=with_instances(moved, found, state.serial + 1))

    def _moves(self, inverses: Sequence[Expected], state: State) -> dict[str, str]:
        return {
            each.source: each.address
            for each in inverses
            if each.action == "move" and each.source in state.instances and each.address not in state.instances
        }

    def _place(self, address: str, state: State) -> str:
        """With the rest of its module, if that is yet to be moved back: Terraform moves none onto one that exists."""
        for each in self.inverse:
            if each.action == "move" and address.startswith(f"{each.address}.") and state.within(each.source or ""):
                return f"{each.source}{address.removeprefix(each.address)}"
        return address

    def apply(self, run: Run, needed: Needed) -> None:
        assert isinstance(needed, StateToWrite)
        self._root(run).push(needed.state)


def _backups(run: Run, lineage: str) -> Iterator[State]:
    journal = run._context.journal
    paths: Sequence[Any] = [
        e for record in (journal.checkpoint.reversing or {}).values() for e in record.undo.get("backups", [])
    ]
    for path in (each for each in dict.fromkeys(paths) if f"terraform-{lineage}-" in each):
        if content := journal.store.read_backup(path):
            yield State(content, path)
