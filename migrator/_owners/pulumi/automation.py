"""The Automation API on our own process runner. Importing it takes 0.4 s, so this module is imported late."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pulumi import automation
from semver import VersionInfo


class _Command(automation.PulumiCommand):
    def __init__(self, run: Callable[[list[str], Mapping[str, str]], str]) -> None:
        self._run = run
        self.command = "pulumi"
        # The oldest that we support. With it the API reads events from a file, which any later CLI can write too.
        self.version = VersionInfo(3, 125, 0)

    def run(self, args: list[str], cwd: str, additional_env: Mapping[str, str], *_: Any, **__: Any) -> Any:
        return automation.CommandResult(self._run(args, additional_env), "", 0)


class _Workspace(automation.LocalWorkspace):
    def select_stack(self, stack_name: str) -> None:
        """Every command names its stack, so the user's selection is left alone."""


class _Stack(automation.Stack):
    """After an update, the API would fetch the outputs and the history, with their secrets in clear."""

    def outputs(self) -> Any:
        return {}

    def info(self, show_secrets: bool = False) -> Any:
        return {}


def open_stack(name: str, folder: str, run: Callable[[list[str], Mapping[str, str]], str]) -> automation.Stack:
    workspace = _Workspace(work_dir=folder, pulumi_command=_Command(run))
    return _Stack(name, workspace, automation._stack.StackInitMode.SELECT)


@contextmanager
def events_in(folder: Path) -> Iterator[None]:
    """The API keeps its events, with every resource's inputs, in a temporary folder that a crash would leave behind."""

    def create(command: str) -> tuple[str, Any]:
        place = tempfile.TemporaryDirectory(prefix=command, dir=folder)
        (file := Path(place.name) / "events").touch()
        return str(file), place

    # There is no public way to place it.
    original = vars(automation._stack).get("_create_log_file")
    vars(automation._stack)["_create_log_file"] = create
    try:
        yield
    finally:
        vars(automation._stack)["_create_log_file"] = original
