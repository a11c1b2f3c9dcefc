"""Expressions that choose a value by environment: `{ "dev" = "a", "prod" = "b" }[terraform.workspace]`."""

import json
import re
from collections.abc import Mapping
from typing import Any

from migrator._hcl.values import plain_string, to_hcl

_STRING = r'"(?:\\.|[^"\\\n])*"'
_PAIR = rf"({_STRING})\s*=\s*({_STRING}|-?\d+(?:\.\d+)?|true|false)\s*,?\s*"
_KEYED = re.compile(rf"\{{\s*(?P<pairs>(?:{_PAIR})+)\}}\[(?P<selector>terraform\.workspace|var\.[\w-]+)\]")


def keyed(values: Mapping[str, Any], selector: str) -> str:
    """Where the selector has another value, every plan fails, which is safer than a wrong id."""
    return f"{to_hcl(dict(sorted(values.items())))}[{selector}]"


def parse_keyed(expression: str) -> tuple[dict[str, Any], str] | None:
    if not (match := _KEYED.fullmatch(expression)):
        return None
    pairs = [(plain_string(key), _value(value)) for key, value in re.findall(_PAIR, match["pairs"])]
    values = {key: value for key, value in pairs if key is not None and value is not None}
    return (values, match["selector"]) if len(values) == len(pairs) else None


def _value(literal: str) -> Any:
    return plain_string(literal) if literal.startswith('"') else json.loads(re.sub(r"^(-?)0+(?=\d)", r"\1", literal))
