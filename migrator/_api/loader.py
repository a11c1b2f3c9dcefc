"""From a command's arguments to a playbook, its store, and the command line that repeats them."""

import copy
import os
import shlex
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from migrator._api.stores import Connections, open_store
from migrator._engine.journal import Journal
from migrator._engine.program import Program
from migrator._playbook.catalog import Finder
from migrator._playbook.document import Document
from migrator._playbook.expansion import expand
from migrator._playbook.python import Playbook, as_document
from migrator._playbook.scope import Scope, View
from migrator._secrets import looks_secret
from migrator._stores.base import Store

Source = str | os.PathLike[str] | Playbook


class Request:
    def __init__(
        self,
        playbook: Source,
        environment: str | None,
        inputs: Mapping[str, Any] | None,
        store: str | os.PathLike[str] | None = None,
        connections: Connections | None = None,
    ) -> None:
        self._connections = {} if connections is None else connections
        self.path = None if isinstance(playbook, Playbook) else Path(playbook)
        self.document = as_document(playbook) if isinstance(playbook, Playbook) else Document.read(Path(playbook))
        self.environment = environment
        self.run_flags: list[str] = []
        self._inputs = inputs or {}
        self._store = None if store is None else os.fspath(store)
        # Each file is read once, so that what is run is what the dry run saw.
        self._files: dict[Path, Document] = {}

    def in_environment(self, name: str | None) -> "Request":
        other = copy.copy(self)
        other.environment = name
        vars(other).pop("store", None)
        return other

    def in_each_environment(self) -> list["Request"]:
        return [self.in_environment(name) for name in self.document.spec.environments or [None]]

    def waiting_for(self, has_finished: Callable[["Request"], bool] | None = None) -> list[str]:
        """The environments that must finish before this one, and have not."""
        required = self.document.requirements().get(self.environment or "", [])
        return [name for name in required if not (has_finished or Request.has_finished)(self.in_environment(name))]

    def has_finished(self) -> bool:
        return self.journal(writes=False).checkpoint.run_has_finished

    def program(self, pinned: Mapping[str, str] | None = None, strict: bool = True) -> Program:
        return expand(self.document, self.environment, self._inputs, Finder(pinned or {}, self._files), strict)

    @cached_property
    def store(self) -> Store:
        document = self.document
        address = self._store or Scope(document, document.folder, {}, None).resolve(document.raw.get("store"), View())
        base = Path.cwd() if self._store else document.folder
        return open_store(address, base, document.folder, document.spec.name, self.environment, self._connections)

    def journal(self, writes: bool) -> Journal:
        return Journal(self.store, self.document.spec.name, self.environment, writes)

    def command(self, verb: str, *arguments: str) -> str:
        """The command line, for a playbook that has a file. A secret input's value is left to the reader."""
        if self.path is None:
            return ""
        words = ["migrate", verb, str(self.path), *arguments]
        words += ["--env", self.environment] if self.environment else []
        words += ["--store", self._store] if self._store else []
        words += self.run_flags if verb in ("run", "plan") else []
        declared = self.document.spec.inputs or {}
        for name, value in self._inputs.items() if verb != "skip" else ():
            hidden = declared[name].secret or not isinstance(value, str) or looks_secret(value, name)
            words += ["--set", f"{name}={'...' if hidden else value}"]
        return shlex.join(words)
