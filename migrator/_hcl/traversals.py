"""An expression as a row of terms and operators, and the names and keys that follow a term.

The grammar's own nesting is no guide: it hangs `.name` on whatever operation precedes it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from migrator._hcl.document import Document, descendants
from migrator._hcl.values import plain_string

if TYPE_CHECKING:
    from tree_sitter import Node

_NESTING = ("expression", "operation", "binary_operation", "unary_operation", "conditional")
SUFFIXES = ("get_attr", "index", "splat")


@dataclass(frozen=True)
class Access:
    """`.name` or `[key]`. The key is None where it is computed."""

    key: str | int | None
    end: int


def tokens(node: Node) -> Iterator[Node]:
    if node.type in _NESTING:
        for child in node.children:
            yield from tokens(child)
    elif node.type != "comment":
        yield node


def inner_expressions(node: Node) -> list[Node]:
    return [child for child in node.children if child.type == "expression"]


def plain_key(document: Document, suffix: Node) -> str | int | None:
    if suffix.type == "get_attr":
        return document.source(suffix.children[-1])
    inner = inner_expressions(suffix.children[0])
    text = document.source(inner[0]) if inner else document.source(suffix).lstrip(".")
    return int(text) if text.isdecimal() else plain_string(text)


def accesses(document: Document, term: Node) -> list[Access]:
    """What follows a term, as far as a splat."""
    top, found = term, []
    while top.parent and top.parent.type in _NESTING:
        top = top.parent
    for each in (token for token in tokens(top) if token.start_byte >= term.end_byte):
        if each.type not in ("get_attr", "index"):
            break
        found.append(Access(plain_key(document, each), each.end_byte))
    return found


def names_in(document: Document, node: Node) -> set[str]:
    """Such as `var.name`, `local.name`, `module.name`, `type.name` and `data.type.name`."""
    found = set()
    for term in (each for each in descendants(node) if each.type == "variable_expr"):
        first = document.source(term)
        rest = accesses(document, term)[: 2 if first == "data" else 1]
        found.add(".".join([first, *(str(each.key) for each in rest)]))
    return found


def object_items(document: Document, expression: Node) -> dict[str, Node] | None:
    """The values by key, if the expression is an object that is written out with plain keys."""
    first, *others = tokens(expression)
    if others or first.type != "collection_value" or first.children[0].type != "object":
        return None
    items = {}
    for key, value in (inner_expressions(e) for e in first.children[0].children if e.type == "object_elem"):
        text = document.source(key)
        is_bare = [each.type for each in tokens(key)] == ["variable_expr"]
        if (name := text if is_bare else plain_string(text)) is None:
            return None
        items[name] = value
    return items
