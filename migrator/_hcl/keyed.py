"""Expressions that choose a value by environment: `{ "dev" = "a", "prod" = "b" }[terraform.workspace]`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from migrator._hcl.literals import NotLiteral, scalar
from migrator._hcl.syntax import object_pairs, parse_expression, unwrapped
from migrator._hcl.traversals import index_text, tokens
from migrator._hcl.values import string_of, to_hcl

_SELECTOR = re.compile(r"terraform\.workspace|var\.[\w-]+")


def keyed(values: Mapping[str, Any], selector: str) -> str:
    """Where the selector has another value, every plan fails, which is safer than a wrong id."""
    return f"{to_hcl(dict(sorted(values.items())))}[{selector}]"


def parse_keyed(expression: str) -> tuple[dict[str, Any], str] | None:
    node = parse_expression(expression) if expression.startswith("{") else None
    match [*tokens(node)] if node else []:
        case [table, index] if index.type == "index" and _SELECTOR.fullmatch(index_text(index)):
            with suppress(NotLiteral):
                pairs = [(string_of(key), scalar(value)) for key, value in object_pairs(unwrapped(table))]
                values = {key: value for key, value in pairs if key is not None and value is not None}
                return (values, index_text(index)) if values and len(values) == len(pairs) else None
    return None
