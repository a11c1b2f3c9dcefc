"""A root's code and state as an edit step works on them."""

from collections.abc import Sequence

from migrator._engine.context import Run
from migrator._steps.terraform.base import not_in_state
from migrator._steps.terraform.callers import Callers
from migrator._steps.terraform.isolating import Departure, Isolator
from migrator._steps.terraform.locating import Locator
from migrator._steps.terraform.root import Root
from migrator._steps.terraform.sharing import SharedRoot
from migrator._steps.terraform.work import Work


class Code(Locator):
    def __init__(self, run: Run, root: Root) -> None:
        super().__init__(root.tree(), root.state())
        self.run = run
        self.root = root
        self.module = self.tree.root
        self.work = Work()
        self.shared = SharedRoot(run, root)
        self.callers = Callers(self.tree, run._context.files, run.folder)

    def serves_other_states(self) -> bool:
        return bool(self.shared.others) or self.root.may_serve_other_states

    def isolate(self, addresses: Sequence[str], change: str, leaving: bool = False) -> list[Departure]:
        for address in addresses:
            if "[" in address and not self.held(address):
                raise not_in_state(self.root, address)
        changes = len(self.work.changes)
        departures = Isolator(self, self.callers, self.work, self.serves_other_states).isolate(
            addresses, change, leaving
        )
        if any(each.action == "split off" for each in self.work.changes[changes:]):
            self.root.release.require("`moved` blocks")
        return departures
