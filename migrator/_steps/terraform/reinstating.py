"""Puts resources back into a state from its backups, where an import would change them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from migrator._engine.context import Run
from migrator._engine.observations import Done, Needed, Observation
from migrator._errors import ConflictAhead
from migrator._report.model import Change, Reach
from migrator._steps.commands import processes
from migrator._steps.terraform.inputs import Expected
from migrator._steps.terraform.inverses import needs_its_backup
from migrator._steps.terraform.merge import awaited_merge
from migrator._steps.terraform.restoring import StateStep
from migrator._tools.terraform.state import State, with_instances
from migrator._words import listing


@dataclass(frozen=True, kw_only=True)
class _Reinstating(Needed):
    # Each as a backup, the address in it, and the address that it gets.
    sources: list[tuple[State, str, str]]


class Reinstate(StateStep):
    inverse: list[Expected]

    def observe(self, run: Run) -> Observation:
        root = self._root(run)
        state = root.state()
        places = {each.address: self._place(each.address, state) for each in self.inverse if needs_its_backup(each)}
        if not (missing := [each for each, place in places.items() if not {each, place} & state.instances.keys()]):
            return Done("the state has them")
        backups = sorted(_backups(run, state.lineage), key=lambda each: -each.serial)
        sources = {address: next((each for each in backups if address in each.instances), None) for address in missing}
        if lost := [address for address, source in sources.items() if not source]:
            raise ConflictAhead(
                f"no backup of this run has {listing(lost)}, since another apply forgot it before the run began",
                "Put the code back and import it by hand, which makes the next apply upgrade it, with its hooks. "
                "Then run the same command again.",
            )
        if (merge := awaited_merge(run, root)) and not run.dry:
            raise merge
        changes = [Change("restore", each, Reach.STATE, "from the backup") for each in missing]
        return _Reinstating(changes, sources=[(source, e, places[e]) for e, source in sources.items() if source])

    def _place(self, address: str, state: State) -> str:
        """With the rest of its module, if that is yet to be moved back: Terraform moves none onto one that exists."""
        for each in self.inverse:
            if each.action == "move" and address.startswith(f"{each.address}.") and state.within(each.source or ""):
                return f"{each.source}{address.removeprefix(each.address)}"
        return address

    def apply(self, run: Run, needed: Needed) -> None:
        assert isinstance(needed, _Reinstating)
        root = self._root(run)
        # Terraform refuses the push if someone has written the state since this was read.
        file = processes(run).private_file("restored.tfstate", with_instances(root.current_state(), needed.sources))
        root.write(lambda terraform: terraform.push_state(file))


def _backups(run: Run, lineage: str) -> Iterator[State]:
    journal = run._context.journal
    paths: Sequence[Any] = [
        e for record in (journal.checkpoint.reversing or {}).values() for e in record.undo.get("backups", [])
    ]
    for path in (each for each in dict.fromkeys(paths) if f"terraform-{lineage}-" in each):
        if content := journal.store.read_backup(path):
            yield State(content, path)
