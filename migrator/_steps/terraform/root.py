"""One Terraform root and its state for the length of a run. The same calls serve a rehearsal and the real thing."""

import json
import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from migrator._engine.context import Run
from migrator._errors import BlockedError
from migrator._files import relative, write_atomically
from migrator._hcl.backend import declares_backend
from migrator._hcl.document import Document
from migrator._hcl.module import Module, is_configuration
from migrator._hcl.values import plain_string, to_hcl
from migrator._secrets import secret_name
from migrator._steps.commands import processes
from migrator._steps.terraform import scratch
from migrator._steps.terraform.inputs import Expected, TerraformRoot
from migrator._tools.process import find_program
from migrator._tools.terraform.cli import LOCK_FILE, Plan, Terraform, clean_environment, parse_version
from migrator._tools.terraform.state import State
from migrator._words import did_you_mean


def open_root(run: Run, spec: TerraformRoot) -> "Root":
    root = run._context.shared((Root, spec._state_key()), lambda: Root(run, spec))
    root.spec = spec
    given = {**spec.vars, **spec.backend_config}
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
        if not self.code_files():
            problem = "holds no Terraform files" if spec.dir.is_dir() else "is not a folder"
            raise BlockedError(f"{spec.dir} {problem}", "Paths are relative to the playbook.", about=self.path)
        environment = os.environ | spec.env
        self._users_data = spec.dir / (environment.get("TF_DATA_DIR") or ".terraform")
        selected = self._users_data / "environment"
        self.workspace = spec.workspace or environment.get("TF_WORKSPACE") or _text(selected) or "default"
        self.label = self.path if self.workspace == "default" else f"{self.path} (workspace {self.workspace})"
        # State changes that this command's edit steps have called for, and that the next plan must hold.
        self.awaited: list[Expected] = []
        # In a dry run: the step whose changes to this root were only shown, so that later ones cannot be known.
        self.unsettled_by = ""
        self._state: State | None = None

    @property
    def may_serve_other_states(self) -> bool:
        return bool(self.spec.backend_config or self.spec.backend_files) or len(self._workspaces) > 1

    def code_files(self) -> list[Path]:
        return list(filter(is_configuration, self._context.files.within(self.folder)))

    def _code(self) -> dict[Path, bytes]:
        return {path: self._context.files.read(path) or b"" for path in self.code_files()}

    def module(self) -> Module:
        return Module(self.folder, self.path, self._code())

    def state(self) -> State:
        if self._state is None:
            self._state = State(self._read_state(), self.label)
            self._context.secrets.suspect(self._state.sensitive_values())
        return self._state

    def current_state(self) -> State:
        """The state as it is at this moment, whoever wrote it last."""
        self._state = None
        return self.state()

    def plan(self, targets: list[str] | None = None) -> Plan:
        files = self.var_files()
        if self.spec.vars:
            # In a file, since anyone on the machine can read a command line.
            files.append(processes(self._run).private_file("vars.tfvars.json", json.dumps(self.spec.vars).encode()))
        return self.terraform().plan(files, targets or ())

    def apply(self, plan: Plan) -> None:
        terraform = self.terraform()
        self._state = None
        terraform.apply(plan)
        self.awaited.clear()

    def terraform(self) -> Terraform:
        """Terraform where plans are made: in the root itself, or in a dry run in its copy."""
        self.state()
        if self._run.dry:
            return self._rehearsal.terraform(self._as_the_user_runs_it())
        lock = self.folder / LOCK_FILE
        if (own := self._initialised.folder / LOCK_FILE).exists() and not lock.exists():
            # Terraform reads it from the root alone. The root had none, and has none afterwards.
            write_atomically(lock, own.read_bytes())
            self._context.cleanup.callback(lock.unlink, missing_ok=True)
        return replace(self._as_the_user_runs_it(), data_folder=self._initialised.data_folder)

    @cached_property
    def version(self) -> tuple[int, ...]:
        return self._as_the_user_runs_it().version()

    def provider_version(self, name: str) -> tuple[int, ...] | None:
        lock = self._initialised.folder / LOCK_FILE
        blocks = Document(lock, lock.read_bytes()).blocks("provider") if lock.exists() else []
        versions = [plain_string(each.expression("version") or "") for each in blocks if each.labels[0].endswith(name)]
        return parse_version(versions[0]) if versions and versions[0] else None

    @cached_property
    def backend(self) -> tuple[str, dict[str, Any]]:
        """The backend's type and settings, as `init` recorded them."""
        if not self._declares_backend:
            return "local", {}
        record = json.loads(_text(self._initialised.data_folder / "terraform.tfstate") or "{}").get("backend", {})
        if record.get("type") in ("remote", "cloud"):
            raise BlockedError(
                f"{self.label} keeps its state in HCP Terraform, where a plan cannot be saved, gated and applied",
                "Make this handover by hand.",
            )
        return record.get("type", "local"), record.get("config") or {}

    def local_state_file(self) -> Path | None:
        kind, settings = self.backend
        return scratch.local_state_file(self.folder, self.workspace, settings) if kind == "local" else None

    def var_files(self) -> list[Path]:
        return [self._existing(path) for path in self.spec.var_files]

    def _existing(self, path: Path) -> Path:
        name = relative(path, self._run.folder)
        for candidate in (path, self.folder / name):
            if candidate.is_file():
                return candidate
        raise BlockedError(f"there is no file {name}", "Paths are relative to the playbook.", about=name)

    def _read_state(self) -> bytes:
        self._as_the_user_runs_it()
        if "_rehearsal" in self.__dict__:
            return self._rehearsal.state_file.read_bytes()
        # Pulling a workspace that does not exist would create it.
        if self.workspace != "default" and self.workspace not in self._workspaces:
            remedy = did_you_mean(self.workspace, self._workspaces, "workspaces")
            raise BlockedError(f"{self.path} has no workspace {self.workspace}", remedy, about=self.workspace)
        if file := self.local_state_file():
            return file.read_bytes() if file.exists() else b""
        return replace(self._initialised, workspace=self.workspace).pull_state()

    @cached_property
    def _workspaces(self) -> list[str]:
        kind, settings = self.backend
        if kind == "local":
            return ["default", *(each.name for each in scratch.local_workspaces(self.folder, settings).glob("*/"))]
        return replace(self._initialised, workspace="default").workspaces()

    def _as_the_user_runs_it(self) -> Terraform:
        environment = clean_environment(self.spec.env)
        binary = find_program(self.spec.binary, environment, self._run.folder)
        if binary is None:
            raise BlockedError(
                f"the program {self.spec.binary} was not found on PATH",
                "Install Terraform 1.7 or later, or name the program: `terraform: {dir: ..., binary: ...}`.",
                about=self.spec.binary,
            )
        place = (self.folder, self._users_data, self.workspace)
        return Terraform(processes(self._run), binary, self.label, environment, *place, self._run.progress)

    @cached_property
    def _declares_backend(self) -> bool:
        return any(declares_backend(path, content) for path, content in self._code().items())

    @cached_property
    def _initialised(self) -> Terraform:
        """Terraform with a data folder that is ready: the user's where that will do, else our own."""
        users, settings = self._as_the_user_runs_it(), [self._existing(path) for path in self.spec.backend_files]
        if self.spec.backend_config:
            lines = "".join(f"{name} = {to_hcl(value)}\n" for name, value in self.spec.backend_config.items())
            settings.append(processes(self._run).private_file("backend.hcl", lines.encode()))
        has_backend = (self._users_data / "terraform.tfstate").exists() or not self._declares_backend
        has_providers = (self._users_data / "providers").is_dir() or not (self.folder / LOCK_FILE).exists()
        # Given settings may name another state than the one that the user's folder points at.
        if self._users_data.is_dir() and has_backend and has_providers and not settings:
            return users
        return scratch.initialise(users, self._context.files.copy(self.folder), settings)

    @cached_property
    def _rehearsal(self) -> scratch.Rehearsal:
        copy = self._context.files.copy(self.folder)
        return scratch.Rehearsal(copy, self._initialised, self.workspace, self.state().content)


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8").strip() if path.is_file() else ""
