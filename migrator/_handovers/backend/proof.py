"""Proves that Terraform plans the same from the new place as from the old."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from migrator._handovers.backend.config import BackendConfig
from migrator._handovers.backend.connection import root_on
from migrator._owners.terraform import gate
from migrator._owners.terraform.cli import Terraform
from migrator._owners.terraform.plan import PlannedChange
from migrator._owners.terraform.root import Root
from migrator._owners.terraform.scratch import DryRunCopy
from migrator._owners.terraform.setup import existing_file
from migrator._words import count
from migrator.sdk import BlockedError, Run


class Prover:
    def __init__(
        self, run: Run, root: Root, destination: BackendConfig | None, var_files: Mapping[str, Sequence[Path]]
    ) -> None:
        """Without a destination, it can only plan from copies of states."""
        self._run = run
        self._root = root
        self._destination = destination
        self._var_files = var_files
        self._terraform: Terraform | None = None

    def initialise(self, workspace: str = "default") -> Terraform:
        """In a workspace that has been copied: the default one may still hold a fence."""
        if self._terraform is None:
            backend = self._destination
            self._terraform = root_on(self._run, self._root, backend, workspace if backend else "default")
        return self._terraform

    def _plan(self, terraform: Terraform, workspace: str) -> list[PlannedChange]:
        own = [
            existing_file(self._run, self._root.spec, self._run.folder / e) for e in self._var_files.get(workspace, ())
        ]
        terraform = replace(terraform, workspace=workspace, label=f"{self._root.path} (workspace {workspace})")
        # Nobody uses the new place yet, and a lock that a kill left there would be in their way.
        plan = terraform.plan([*self._root.variables(), *own], lock=False)
        plan.file.unlink()
        return plan.changes

    def plan_of(self, workspace: str, content: bytes) -> list[PlannedChange]:
        dry_run = DryRunCopy(self._run.files.copy(self._root.folder), self.initialise(workspace), workspace, content)
        try:
            return self._plan(dry_run.terraform(self._root.as_the_user_runs_it()), workspace)
        finally:
            dry_run.state_file.unlink()

    def prove(self, workspace: str, original: Callable[[], bytes]) -> list[PlannedChange]:
        """Returns what is pending on both sides. An empty plan needs no second one to compare with."""
        changes = self._plan(self.initialise(workspace), workspace)
        if changes and (differing := set(changes) ^ set(self.plan_of(workspace, original()))):
            raise BlockedError(
                f"the workspace {workspace} has another plan from the new place. The old one is still in use",
                "If something changed meanwhile, run the same command again.",
                details=gate.described(sorted(differing, key=lambda each: each.address)),
            )
        return changes


def pending(workspace: str, changes: Sequence[PlannedChange]) -> list[str]:
    warning = f"The workspace {workspace} has {count(len(changes), 'pending change')}, with or without the move."
    return [warning] if changes else []
