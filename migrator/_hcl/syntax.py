"""The parser, and the parts of a node. Only parsing loads tree-sitter, so that other commands start fast."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node as Node, Parser
else:
    # So that other modules can name the type without loading tree-sitter.
    Node = object


@cache
def parser() -> Parser:
    import tree_sitter_hcl
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_hcl.language()))


def parse_expression(text: str) -> Node | None:
    """None unless the text is one expression, and nothing else."""
    root = parser().parse(f"x = {text}\n".encode(errors="surrogateescape")).root_node
    node = None if root.has_error else inner_expressions(root.children[0].children[0])[0]
    return node if node and text_of(node) == text else None


def text_of(node: Node) -> str:
    """As it was when it was parsed."""
    return (node.text or b"").decode(errors="surrogateescape")


def children(node: Node, *types: str) -> list[Node]:
    return [child for child in node.children if child.type in types]


def inner_expressions(node: Node) -> list[Node]:
    return children(node, "expression")


def unwrapped(node: Node) -> Node:
    """What an expression is, such as a `tuple` or a `string_lit`, without the nodes that only wrap it."""
    while node.child_count == 1:
        node = node.children[0]
    return node


def call_arguments(call: Node) -> tuple[list[Node], bool]:
    """With whether `...` spreads the last one."""
    given = [each for part in children(call, "function_arguments") for each in part.children]
    return [each for each in given if each.type == "expression"], any(each.type == "ellipsis" for each in given)


def object_pairs(node: Node) -> list[list[Node]]:
    return [inner_expressions(each) for each in children(node, "object_elem")]
