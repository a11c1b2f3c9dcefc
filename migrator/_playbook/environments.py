"""A playbook's environments: the inputs of each, and which must finish before which."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from migrator._engine.inputs import as_text
from migrator._errors import PlaybookError
from migrator._playbook.document import Document
from migrator._playbook.values import key_of, where_of
from migrator._words import did_you_mean

_REQUIRES = "requires"


def inputs_of(document: Document, name: str | None, strict: bool) -> Mapping[str, Any]:
    for each in requirements(document):
        refuse_undeclared(_inputs(document, each), document)
    if name is None and not strict:
        return {}
    require_choice(document, name)
    return {} if name is None else _inputs(document, name)


def require_choice(document: Document, name: str | None) -> None:
    known = document.spec.environments or {}
    if name is None and known:
        raise PlaybookError("this playbook has environments", f"Choose one with --env: {', '.join(known)}.")
    if name is not None and name not in known:
        raise PlaybookError(f"this playbook has no environment {name}", did_you_mean(name, known, "environments"))


def requirements(document: Document) -> dict[str, list[str]]:
    """For each environment, those that must finish first."""
    environments = document.raw.get("environments") or {}
    if environments and _REQUIRES in (document.spec.inputs or {}):
        where = where_of(key_of(document.raw["inputs"], _REQUIRES))
        raise PlaybookError("`requires` orders environments, so no input can have that name", "Rename it.", where=where)
    required: dict[str, list[str]] = {}
    for name, values in environments.items():
        written = (values or {}).get(_REQUIRES)
        items = [] if written is None else written if isinstance(written, list) else [written]
        required[name] = [str(as_text(item)) for item in items]
        if unknown := [item for item in required[name] if item not in environments]:
            raise PlaybookError(
                f"{name} requires {unknown[0]}, which is no environment of this playbook",
                did_you_mean(unknown[0], environments, "environments"),
                where=where_of(key_of(values, _REQUIRES)),
            )
    try:
        TopologicalSorter(required).prepare()
    except CycleError as error:
        circle = error.args[1]
        where = where_of(key_of(environments[circle[0]], _REQUIRES))
        message = f"environments require each other in a circle: {', '.join(circle)}"
        raise PlaybookError(message, "Take one `requires` out.", where=where) from None
    return required


def refuse_undeclared(given: Mapping[str, Any], document: Document) -> None:
    declared = document.spec.inputs or {}
    for name in given:
        if name not in declared:
            remedy = did_you_mean(name, declared, "inputs")
            if did_you_mean(name, [_REQUIRES, "after"]).startswith("Did") and document.spec.environments:
                remedy += " An environment waits for another with `requires`."
            raise PlaybookError(f"{document.spec.name} has no input {name}", remedy, where=where_of(name))


def _inputs(document: Document, name: str) -> dict[str, Any]:
    values = document.raw["environments"][name] or {}
    return {key: value for key, value in values.items() if key != _REQUIRES}
