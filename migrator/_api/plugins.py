"""Finds what is wrong with the installed plug-ins, by loading all that they offer."""

from collections.abc import Callable

from migrator import _registry
from migrator._errors import PlaybookError
from migrator._playbook.catalog import read_playbook, step_class
from migrator._resources.types import plugged_in_type
from migrator.sdk._owner import owner_class

_LOADERS: dict[_registry.Kind, Callable[[str], object]] = {
    "step": step_class,
    "playbook": read_playbook,
    "owner": owner_class,
    "type": plugged_in_type,
}


def plugin_faults() -> list[PlaybookError]:
    faults: list[PlaybookError] = [*_registry.name_faults()]
    for kind, load in _LOADERS.items():
        for name in (each for each in _registry.names(kind) if not _registry.is_built_in(kind, each)):
            try:
                load(name)
            except PlaybookError as error:
                faults.append(error)
    return list({each.message: each for each in faults}.values())
