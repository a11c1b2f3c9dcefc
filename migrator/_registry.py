"""The steps, owners, resource types and playbooks that installed packages offer, migrator's own among them.

Each is an entry point of the group `migrator`, named `KIND.NAME`. One is imported only when it is used, so a broken
plug-in stops nothing else.
"""

import traceback
from collections.abc import Callable, Iterator
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal, get_args

from migrator._errors import PlaybookError
from migrator._shipping import shipped_playbooks
from migrator._words import listing

GROUP = "migrator"
Kind = Literal["step", "owner", "type", "playbook"]
_REMEDY = "Correct, upgrade or uninstall that package. Playbooks that do not use this entry still work."


class PluginError(PlaybookError):
    """A plug-in cannot be used."""


def names(kind: Kind) -> list[str]:
    return [name for key in _entries() if (name := key.removeprefix(f"{kind}.")) != key]


def is_built_in(kind: Kind, name: str) -> bool:
    if kind == "playbook":
        return name in shipped_playbooks()
    return any(_package(each) == GROUP for each in _entries().get(f"{kind}.{name}", ()))


def load(kind: Kind, name: str, fault_of: Callable[[Any], str]) -> Any:
    """`fault_of` says why the object is not one of its kind. A built-in name always means the built-in."""
    entries = _entries()[f"{kind}.{name}"]
    if own := [each for each in entries if _package(each) == GROUP]:
        return own[0].load()
    package = _package(entry := entries[0])
    if others := [_package(each) for each in _rivals(entry)]:
        raise PluginError(
            f"the plug-ins {listing(sorted([package, *others]))} each take the name {name}", "Uninstall all but one."
        )
    # Its playbook would get the built-in, where it means something else.
    if kind == "playbook" and (taken := [each for each in _taken_names() if each.about == package]):
        raise taken[0]
    try:
        found = entry.load()
        fault = fault_of(found)
    except (Exception, SystemExit) as error:
        fault = f"cannot be imported: {type(error).__name__}: {error}"
        if lines := [e for e in traceback.extract_tb(error.__traceback__) if e.name == "<module>"]:
            fault += f" ({lines[0].filename}:{lines[0].lineno})"
    if fault:
        raise PluginError(f"the {kind} {name} of the plug-in {package} ({entry.value}) {fault}", _REMEDY)
    return found


def name_faults() -> list[PluginError]:
    """The entries that take a built-in name, or are of no kind."""
    what = "which does not start with step., owner., type. or playbook."
    return _taken_names() + [
        PluginError(f"the plug-in {package} has the entry point {kind}{name and '.'}{name}, {what}", _REMEDY)
        for package, kind, name in _of_plugins()
        if kind not in get_args(Kind) or not name
    ]


def _taken_names() -> list[PluginError]:
    return [
        PluginError(f"the plug-in {package} takes the name {name}, which is built in", _REMEDY, about=package)
        for package, kind, name in _of_plugins()
        if any(is_built_in(each, name) for each in _one_namespace(kind))
    ]


def _of_plugins() -> Iterator[tuple[str, str, str]]:
    for entry in (each for some in _entries().values() for each in some if _package(each) != GROUP):
        kind, _, name = entry.name.partition(".")
        yield _package(entry), kind, name


def _one_namespace(kind: str) -> list[Kind]:
    """`uses` names both steps and playbooks."""
    return [each for each in get_args(Kind) if each == kind or {each, kind} == {"step", "playbook"}]


def _rivals(entry: EntryPoint) -> list[EntryPoint]:
    kind, _, name = entry.name.partition(".")
    same = (each for other in _one_namespace(kind) for each in _entries().get(f"{other}.{name}", ()))
    return [each for each in same if each is not entry and _package(each) != GROUP]


def _package(entry: EntryPoint) -> str:
    return _name_of(entry.dist)


@cache
def _name_of(distribution: Any) -> str:
    """Each look at it parses the package's metadata."""
    return str(distribution.name)


@cache
def _entries() -> dict[str, list[EntryPoint]]:
    found: dict[str, list[EntryPoint]] = {}
    for entry in entry_points(group=GROUP):
        found.setdefault(entry.name, []).append(entry)
    if "step.run" not in found:
        raise PluginError("migrator's own steps are not registered", "Install migrator again, with pip or the like.")
    return found
