"""What the runner walks: a flat list of tasks, each of which makes its step once earlier outputs are known."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from migrator._engine.step import Check, Step

# What the id of each step of a rollback starts with.
UNDO = "undo/"


@dataclass(frozen=True)
class Outputs:
    values: Mapping[str, Any] = field(default_factory=dict)
    # `partial`: the step has yet to make its changes. `unneeded`: its `if` was false. `skipped`: by a person.
    state: Literal["whole", "partial", "unneeded", "skipped"] = "whole"


Results = Mapping[str, Outputs]


class NotKnownYet(Exception):
    """A value comes from a step that has not made its changes."""


@dataclass(frozen=True)
class Retry:
    attempts: int = 1
    delay: float = 0
    backoff: float = 1
    # Regular expressions, of which a failure must match one. Without any, every failure does.
    when: Sequence[str] = ()
    # No attempt starts later than this many seconds after the first.
    deadline: float | None = None


@dataclass(frozen=True)
class Repair:
    """Steps to take after a failure that matches `when`, before the failed step is tried again."""

    name: str
    when: Sequence[str]
    attempts: int
    tasks: Sequence["Task"]


@dataclass(frozen=True)
class Guard:
    """The preconditions of a task, or of the group of tasks whose ids start with `prefix`."""

    prefix: str
    checks: Callable[[Results], Sequence[Check]]


@dataclass(frozen=True)
class Task:
    id: str
    name: str
    uses: str
    kind: type[Step]
    build: Callable[[Results], Step]
    enabled: Callable[[Results], bool] = lambda _: True
    # Where in the playbook a given input value was written.
    locate: Callable[[str, Results], str] = lambda *_: ""
    written_hash: str = ""
    # The inputs that a given model has fields for, as that model; or None where they are not known offline.
    peek: Callable[[type[Step]], Any] = lambda _: None
    guards: Sequence[Guard] = ()
    retry: Retry = field(default_factory=Retry)
    timeout: float | None = None
    note: str = ""
    repairs: Sequence[Repair] = ()
    # Whether it is observed again, though finished, each time that the unfinished run resumes.
    recheck: bool = False
    # In a rollback, what tells this task from another that had its id.
    identity: str = ""


@dataclass(frozen=True)
class Program:
    name: str
    environment: str | None
    folder: Path
    tasks: Sequence[Task]
    outputs: Callable[[Results], dict[str, Any]] = lambda _: {}
    secret_values: Sequence[Any] = ()
    # The text of each shipped playbook that was expanded, to be kept for the length of the run.
    shipped: Mapping[str, str] = field(default_factory=dict)
    # The same playbook in each of its other environments.
    others: Callable[[], Mapping[str, "Program"]] = dict
    # Whether the same command goes on to prepare those.
    prepares_all: bool = False
    # Whether a state write waits until the stage's edits are on the default branch.
    code_before_state: bool = True
    is_rollback: bool = False
    # Of the steps as they are written, in every playbook that is used.
    steps_hash: Callable[[], str] = str

    def task(self, step_id: str) -> Task | None:
        return self._by_id.get(step_id)

    @cached_property
    def _by_id(self) -> dict[str, Task]:
        return {task.id: task for task in self.tasks}
