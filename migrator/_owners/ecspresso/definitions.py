"""Turns a live service and task definition into JSON that is fit to commit."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from migrator._owners.ecspresso import templates
from migrator._secrets import looks_secret

# Where people type values of their own, and so where a secret can be.
_FREE_TEXT = {"environment", "command", "entryPoint", "options", "dockerLabels", "tags", "labels", "driverOpts"}
_NAMES = {"name", "key", "family", "containerName"}
# Under these names a pipeline has values of its own, which must not end up in a container.
_PIPELINES_OWN = re.compile(r"(AWS|GITHUB|GITLAB|CI|ECSPRESSO|TF|RUNNER)(_|$)|(PATH|HOME|USER|PWD|HTTPS?_PROXY)$")


@dataclass(frozen=True)
class Place:
    """Where a string stands in a definition. Containers, variables and tags are known by name, not by position."""

    path: tuple[str, ...]
    # What its author called it: a variable's name, an option's key, or the flag before an argument.
    name: str
    earlier_arguments: tuple[str, ...] = ()

    @property
    def is_free_text(self) -> bool:
        return bool(_FREE_TEXT & set(self.path)) and not self.is_name

    @property
    def is_name(self) -> bool:
        return self.path[-1] in _NAMES and self.path[-2:-1] not in [(each,) for each in _FREE_TEXT]


def rewritten(value: Any, change: Callable[[Place, str], str], place: Place | None = None) -> Any:
    """The definition with each string replaced, and without empty lists. To ecspresso, an empty map is a value."""
    place = place or Place((), "")
    if isinstance(value, Mapping):
        return {
            templates.literal(key): rewritten(
                item, change, Place((*place.path, key), place.name if key == "value" else key)
            )
            for key, item in value.items()
            if item not in (None, [])
        }
    if isinstance(value, list):
        return [rewritten(item, change, _place_of(value, index, place)) for index, item in enumerate(value)]
    return change(place, value) if isinstance(value, str) else value


def _place_of(items: list[Any], index: int, parent: Place) -> Place:
    item = items[index]
    if isinstance(item, Mapping) and (name := item.get("name") or item.get("key")):
        return Place((*parent.path, name), name)
    previous = items[index - 1] if index else ""
    is_flag = isinstance(previous, str) and re.fullmatch(r"--?[\w-]+", previous) and not str(item).startswith("-")
    return Place((*parent.path, str(index + 1)), previous if is_flag else "", tuple(map(str, items[:index])))


def strings_by_place(definition: Any) -> list[tuple[Place, str]]:
    found: list[tuple[Place, str]] = []

    def note(place: Place, value: str) -> str:
        found.append((place, value))
        return value

    rewritten(definition, note)
    return found


def without_free_text(definition: Any) -> Any:
    def hide(place: Place, value: str) -> str:
        return "…" if place.is_free_text and not templates.is_one_action(value) else value

    return rewritten(definition, hide)


@dataclass
class Renderer:
    # Whether Terraform marks the value at a place as sensitive.
    is_marked: Callable[[Place, str], bool] = lambda *_: False
    # For an id or ARN, its address in the state.
    lookups: Mapping[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)

    def render(self, definition: Mapping[str, Any]) -> str:
        return json.dumps(rewritten(definition, self._string), indent=2, sort_keys=True, ensure_ascii=False) + "\n"

    def _string(self, place: Place, value: str) -> str:
        if value in self.lookups:
            return templates.from_state(self.lookups[value])
        guessed = place.is_free_text and looks_secret(value, place.name, place.earlier_arguments)
        if value and not place.is_name and (guessed or self.is_marked(place, value)):
            return templates.from_environment(self._variable(place, value))
        return templates.literal(value)

    def _variable(self, place: Place, value: str) -> str:
        parts = [part for part in place.path if part not in ("containerDefinitions", "environment", "value")]
        long = _identifier("_".join(parts))
        short = _identifier(place.name) if "environment" in place.path else long
        candidates = [short, long, f"APP_{long}", *(f"APP_{long}_{n}" for n in range(2, len(self.variables) + 3))]
        name = next(n for n in candidates if not _PIPELINES_OWN.match(n) and self.variables.get(n, value) == value)
        self.variables[name] = value
        return name


def _identifier(text: str) -> str:
    name = re.sub(r"[^A-Z0-9]+", "_", text.upper()).strip("_")
    return name if name[:1].isalpha() else f"APP_{name}"
