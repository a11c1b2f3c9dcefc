"""An expression as a row of terms and operators, and the names and keys that follow a term.

The grammar's own nesting is no guide: it hangs `.name` on whatever operation precedes it.
"""

import itertools
from collections.abc import Iterator

from migrator._hcl.document import descendants
from migrator._hcl.syntax import Node, inner_expressions, object_pairs, text_of, unwrapped
from migrator._hcl.values import string_of

_NESTING = ("expression", "operation", "binary_operation", "unary_operation", "conditional")
SUFFIXES = ("get_attr", "index", "splat")


def tokens(node: Node) -> Iterator[Node]:
    if node.type in _NESTING:
        for child in node.children:
            yield from tokens(child)
    elif node.type != "comment":
        yield node


def whole_expression(term: Node) -> Node:
    while (parent := term.parent) and parent.type in _NESTING:
        term = parent
    return term


def suffixes(term: Node) -> list[Node]:
    """Each `.name` and `[key]` after a term. A splat counts as `[*]` or `.*`, and then what it applies."""
    later = (each for each in tokens(whole_expression(term)) if each.start_byte >= term.end_byte)
    return [part for each in itertools.takewhile(lambda each: each.type in SUFFIXES, later) for part in _parts(each)]


def _parts(suffix: Node) -> list[Node]:
    if suffix.type == "splat":
        return [part for each in suffix.children[0].children for part in _parts(each)]
    return [] if suffix.type == "comment" else [suffix]


def attribute_name(suffix: Node) -> str:
    return text_of(suffix.children[-1]) if suffix.type == "get_attr" else ""


def index_text(suffix: Node) -> str:
    """What stands in the brackets, or after the dot of `.0` or `.*`."""
    inner = inner_expressions(unwrapped(suffix))
    return text_of(inner[0]) if inner else text_of(suffix).strip(".[] ")


def plain_key(suffix: Node) -> str | int | None:
    if name := attribute_name(suffix):
        return name
    if (text := index_text(suffix)).isdecimal():
        return int(text)
    return next(map(string_of, inner_expressions(unwrapped(suffix))), None)


def accesses(term: Node) -> list[Node]:
    """Each `.name` and `[key]` after a term, as far as a splat."""
    return list(itertools.takewhile(lambda each: each.type in SUFFIXES, suffixes(term)))


def variables(node: Node) -> Iterator[Node]:
    return (each for each in descendants(node) if each.type == "variable_expr")


def is_flat_call(expression: Node) -> bool:
    """Whether it is a call with no further parentheses in it."""
    return unwrapped(expression).type == "function_call" and sum(map(text_of(expression).count, "()")) == 2


def names_in(node: Node) -> set[str]:
    """Such as `var.name`, `local.name`, `module.name`, `type.name` and `data.type.name`."""
    found = set()
    for term in variables(node):
        first = text_of(term)
        rest = accesses(term)[: 2 if first == "data" else 1]
        found.add(".".join([first, *(str(plain_key(each)) for each in rest)]))
    return found


def object_items(expression: Node) -> dict[str, Node] | None:
    """The values by key, if the expression is an object that is written out with plain keys."""
    if (node := unwrapped(expression)).type != "object":
        return None
    items = {}
    for key, value in object_pairs(node):
        if (name := text_of(key) if unwrapped(key).type == "identifier" else string_of(key)) is None:
            return None
        items[name] = value
    return items
