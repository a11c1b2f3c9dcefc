"""One Terraform root and its state for the length of a run. The same calls serve a rehearsal and the real thing."""

import json
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from migrator._engine.context import Run
from migrator._engine.turns import take_turn
from migrator._errors import BlockedError, PausedError
from migrator._files import relative
from migrator._hcl.module import Module, as_opentofu_sees, is_configuration, is_for_opentofu
from migrator._hcl.tree import Tree
from migrator._secrets import secret_name
from migrator._steps.commands import orphans, processes
from migrator._steps.terraform.inputs import Expected, TerraformRoot
from migrator._steps.terraform.scratch import Rehearsal, borrowed_data_folder
from migrator._steps.terraform.setup import Setup, existing_file
from migrator._steps.terraform.wrappers import program_for, refuse_terragrunt_unit
from migrator._tools.terraform.cli import Plan, Terraform, clean_environment
from migrator._tools.terraform.diagnostics import ModulesChanged, StateLocked
from migrator._tools.terraform.leftovers import is_own_lock
from migrator._tools.terraform.release import Release
from migrator._tools.terraform.state import State

Result = TypeVar("Result")


def open_root(run: Run, spec: TerraformRoot) -> "Root":
    root = run._context.shared((Root, spec._state_key()), lambda: Root(run, spec))
    root.spec = spec
    given = {**spec.vars, **(spec.backend_config if isinstance(spec.backend_config, dict) else {})}
    run._context.secrets.suspect([value for name, value in given.items() if secret_name(name)])
    run._context.secrets.suspect_environment(spec.env)
    return root


class Root:
    def __init__(self, run: Run, spec: TerraformRoot) -> None:
        self._run = run
        self._context = run._context
        self.spec = spec
        self.folder = spec.dir
        self.path = relative(spec.dir, run.folder)
        self.workspace = spec._workspace()
        self.label = self.path if self.workspace == "default" else f"{self.path} (workspace {self.workspace})"
        if not (code := self.code_in(self.folder)):
            refuse_terragrunt_unit(spec, self.path, has_code=False, has_backend=False)
            problem = "holds no Terraform files" if spec.dir.is_dir() else "is not a folder"
            raise BlockedError(f"{spec.dir} {problem}", "Paths are relative to the playbook.", about=self.path)
        self.setup = Setup(run, spec, self.as_the_user_runs_it(), code)
        refuse_terragrunt_unit(spec, self.path, has_code=True, has_backend=self.setup.declares_backend)
        # State changes that this command's edit steps have called for, and that the next plan must hold.
        self.awaited: list[Expected] = []
        # By address, ways to look for a resource whose creation was cut off: its id, "" for none, or None for unsure.
        self.finders: dict[str, Callable[[], str | None]] = {}
        self._unsettled_by = ""
        self._rehearsal: Rehearsal | None = None
        self._copied_at: object = None
        self._own_data_folder: Path | None = None
        self._state: State | None = None
        self._state_read_after = 0

    @property
    def unsettled_by(self) -> str:
        """In a dry run: a step whose changes to this root could not be rehearsed, so that plans cannot be known."""
        return self._unsettled_by or self._context.unmade_edit

    def unsettle(self) -> None:
        self._unsettled_by = self._unsettled_by or self._context.step_id
        self.awaited.clear()

    @property
    def may_serve_other_states(self) -> bool:
        return bool(self.spec.backend_config) or self.setup.is_partial or len(self.setup.workspaces) > 1

    def take_turn(self) -> None:
        if self._context.mode == "run" and take_turn(self._run, self.setup.place_of(self.workspace), self.label):
            self._state = None

    def code_in(self, folder: Path, changed: Mapping[Path, bytes | None] = {}) -> dict[Path, bytes]:
        """The files that this root's program reads in a folder, as they will be with some of them changed."""
        files = self._context.files
        paths = {*files.within(folder), *(path for path in changed if path.parent == folder)}
        found = sorted(path for path in paths if is_configuration(path) and changed.get(path, b"") is not None)
        if any(map(is_for_opentofu, found)):
            found = (
                as_opentofu_sees(found) if self.release.is_opentofu else [p for p in found if not is_for_opentofu(p)]
            )
        return {path: (changed[path] if path in changed else files.read(path)) or b"" for path in found}

    def tree(self, changed: Mapping[Path, bytes | None] = {}) -> Tree:
        return Tree(self.folder, self._run.folder, lambda folder: self.code_in(folder, changed), self.setup.downloaded)

    def module(self) -> Module:
        return self.tree().root

    def state(self) -> State:
        # Any step that has acted since, such as a `run` of Terraform, may have written it.
        if self._state is None or self._state_read_after != self._context.actions_made:
            copy = self._rehearsal if self._run.dry else None
            content = copy.state_file.read_bytes() if copy else self.setup.read_state(self.workspace)
            self._state, self._state_read_after = State(content, self.label), self._context.actions_made
            self._context.secrets.suspect(self._state.sensitive_values())
        return self._state

    def current_state(self) -> State:
        """The state as it is at this moment, whoever wrote it last."""
        self._state = None
        return self.state()

    def var_files(self) -> list[Path]:
        return [existing_file(self._run, self.spec, path) for path in self.spec.var_files]

    def variables(self) -> list[Path]:
        files = self.var_files()
        if self.spec.vars:
            # In a file, since anyone on the machine can read a command line.
            files.append(processes(self._run).private_file("vars.tfvars.json", json.dumps(self.spec.vars).encode()))
        return files

    def plan(self, targets: list[str] | None = None) -> Plan:
        self.release.require("gated plans")
        return self._persevere(lambda terraform: terraform.plan(self.variables(), targets or ()))

    def apply(self, plan: Plan, log_name: str = "") -> None:
        self.write(lambda terraform: terraform.apply(plan, log_name))
        self.awaited.clear()

    def write(self, command: Callable[[Terraform], None]) -> None:
        """Run a command that writes the state, after a backup."""
        if not self._run.dry and self.setup.is_hcp:
            raise self.left_to_hcp()
        self.back_up()
        try:
            self._persevere(command)
        finally:
            self._state = None

    def back_up(self) -> None:
        if not self._run.dry and (state := self.current_state()).content:
            store = self._context.journal.store
            backup = store.back_up(f"terraform-{state.lineage}-{state.serial}.tfstate", state.content)
            self._context.record_undo({"backups": [backup]})
            self._run.progress(f"the state of {self.label} is backed up in {store.location}/{backup}")

    def left_to_hcp(self, changes: Sequence[str] = ()) -> PausedError:
        return PausedError(
            f"HCP Terraform must write the state of {self.label}, since a plan that is saved here cannot be applied",
            "Start a run there, and confirm it only if it shows these changes and no other. "
            "Then run the same command again.",
            details=changes,
        )

    def _persevere(self, command: Callable[[Terraform], Result]) -> Result:
        try:
            return self._past_own_lock(command)
        except ModulesChanged:
            if not self._run.dry and not self._own_data_folder:
                place = Path(tempfile.mkdtemp(dir=self._context.scratch, prefix="data-"))
                self._own_data_folder = borrowed_data_folder(self.setup.initialised.data_folder, place)
            self.terraform().get_modules()
            self._context.remarks.append(
                f"The module calls of {self.path} have changed, so each checkout needs a `terraform init` there."
            )
        return self._past_own_lock(command)

    def _past_own_lock(self, command: Callable[[Terraform], Result]) -> Result:
        try:
            return command(self.terraform())
        except StateLocked as locked:
            if self._context.mode != "run" or not is_own_lock(
                locked.lock, self.terraform().subject, orphans(self._run)
            ):
                raise
            self.terraform().force_unlock(locked.lock["ID"])
            self._context.mended(f"freed the lock on the state of {self.label}, which our own Terraform had left")
        return command(self.terraform())

    def terraform(self) -> Terraform:
        """Terraform where plans are made: in the root itself, or for a dry run and for HCP Terraform in its copy."""
        state, initialised = self.state(), self.setup.initialised
        if not (self._run.dry or self.setup.is_hcp):
            self.setup.lend_lock_file()
            return replace(self.as_the_user_runs_it(), data_folder=self._own_data_folder or initialised.data_folder)
        # Outside a dry run, edits and state writes go to the originals, so the copy is out of date after them.
        copied_at = None if self._run.dry else (state.serial, self._context.editor.changes())
        if self._rehearsal is None or copied_at != self._copied_at:
            copy = self._context.files.copy(self.folder)
            self._rehearsal, self._copied_at = Rehearsal(copy, initialised, self.workspace, state.content), copied_at
        return self._rehearsal.terraform(self.as_the_user_runs_it())

    @cached_property
    def release(self) -> Release:
        return self.as_the_user_runs_it().release()

    def as_the_user_runs_it(self) -> Terraform:
        environment = clean_environment(self.spec.env)
        binary = program_for(self.spec, environment, self._run.folder)
        place = (self.folder, self.spec._data_folder(), self.workspace)
        return Terraform(processes(self._run), binary, self.label, environment, *place, self._run.progress)
