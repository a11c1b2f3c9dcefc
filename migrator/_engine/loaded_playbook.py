"""A playbook as its steps see it: expanded into a flat list, and for one environment."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Self, TypeVar


@dataclass(frozen=True)
class ListedStep:
    id: str
    name: str
    uses: str
    kind: type
    # The inputs that a given step class has fields for, as that class; or None where they are not known offline.
    peek: Callable[[type], Any] = lambda _: None
    # Whether it is observed again, though finished, each time that the unfinished run resumes.
    recheck: bool = False

    def is_left_out(self) -> bool:
        """Whether its `if` is known, before the run, not to hold."""
        return False


Listed = TypeVar("Listed", bound=ListedStep, covariant=True)


@dataclass(frozen=True)
class StepList(Generic[Listed]):
    name: str
    environment: str | None
    folder: Path
    steps: Sequence[Listed]
    # The same playbook in each of its other environments.
    others: Callable[[], Mapping[str, Self]] = dict
    # Whether the same command goes on to prepare those.
    prepares_all: bool = False
    # Whether a state write waits until the stage's edits are on the default branch.
    code_before_state: bool = True
    is_rollback: bool = False

    def step(self, step_id: str) -> Listed | None:
        return self._by_id.get(step_id)

    @cached_property
    def _by_id(self) -> dict[str, Listed]:
        return {each.id: each for each in self.steps}


LoadedPlaybook = StepList[ListedStep]
