"""Checks the values of a playbook's inputs against what it declares."""

import re
from pathlib import Path
from typing import Any

from migrator._engine.inputs import as_text
from migrator._errors import PlaybookError
from migrator._playbook.schema import InputSpec
from migrator._playbook.source import parse_yaml
from migrator._playbook.values import UNKNOWN, String, like, where_of
from migrator._words import did_you_mean

_KINDS = {"boolean": bool, "string": str, "number": int | float, "list": list, "map": dict}


def checked_input(name: str, spec: InputSpec, value: Any, folder: Path) -> Any:
    """The value in its declared type. Text, as from a flag or a variable, is read as that type."""
    if value is UNKNOWN or (value is None and spec.default is None):
        return value
    where = where_of(value)
    kinds: list[str] = list(spec.type)
    examples = [*spec.choices, spec.default]
    converted = _converted(value, kinds or [kind for kind in map(_kind_of, examples) if kind], folder)
    if kinds and _kind_of(converted) not in kinds:
        raise PlaybookError(f"the input {name} must be a {' or a '.join(kinds)}", "Correct that value.", where=where)
    if spec.choices and converted not in spec.choices:
        if spec.secret:
            raise PlaybookError(f"the input {name} is none of its choices", "Correct that value.", where=where)
        remedy = did_you_mean(str(as_text(value)), map(str, map(as_text, spec.choices)), "values")
        raise PlaybookError(f"unknown value {as_text(value)} for the input {name}", remedy, where=where)
    return converted


def _kind_of(value: Any) -> str:
    return next((name for name, kind in _KINDS.items() if isinstance(value, kind)), "")


def _converted(value: Any, kinds: list[str], folder: Path) -> Any:
    if not isinstance(value, str):
        is_scalar = _kind_of(value) in ("number", "boolean")
        return (
            like(String(as_text(value)), value)
            if is_scalar and kinds[:1] == ["string"] and _kind_of(value) not in kinds
            else value
        )
    opens_collection = re.match(r"\s*[\[{]", value) and {"list", "map"} & set(kinds)
    if not kinds or ("string" in kinds and not opens_collection):
        return value
    try:
        parsed = parse_yaml(value, "", getattr(value, "folder", None) or folder)
    except PlaybookError:
        return value
    return parsed if _kind_of(parsed) in kinds else value
