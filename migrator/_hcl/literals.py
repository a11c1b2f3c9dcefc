"""Reads expressions that are plain data, as in a backend's settings."""

from __future__ import annotations

import json
import re
import textwrap
from typing import TYPE_CHECKING, Any

from migrator._hcl.document import Block, Document
from migrator._hcl.values import plain_string

if TYPE_CHECKING:
    from tree_sitter import Node


class NotLiteral(Exception):
    """Only Terraform can work the value out."""


def literal(document: Document, node: Node) -> Any:
    text = document.source(node)
    if (string := plain_string(text)) is not None:
        return string
    if re.fullmatch(r"true|false|null|-?(0|[1-9]\d*)(\.\d+)?", text):
        return json.loads(text)
    if (heredoc := re.fullmatch(r"<<(-?)(\w+)\r?\n(.*\n)\s*\2", text, re.DOTALL)) and not re.search(r"[$%]\{", text):
        return textwrap.dedent(heredoc[3]) if heredoc[1] else heredoc[3]
    while len(node.children) == 1:
        node = node.children[0]
    if node.type == "tuple":
        return [literal(document, each) for each in node.children if each.type == "expression"]
    if node.type != "object":
        raise NotLiteral
    pairs = [
        [part for part in each.children if part.type == "expression"]
        for each in node.children
        if each.type == "object_elem"
    ]
    return {_key(document, key): literal(document, value) for key, value in pairs}


def _key(document: Document, node: Node) -> Any:
    text = document.source(node)
    return text if re.fullmatch(r"[\w-]+", text) else literal(document, node)


def literal_settings(holder: Block | Document) -> dict[str, Any]:
    """Its attributes and nested blocks, without those that are not plain data."""
    document = holder.document if isinstance(holder, Block) else holder
    found: dict[str, Any] = {each.kind: literal_settings(each) for each in holder.blocks()}
    for name, node in holder.attributes().items():
        try:
            found[name] = literal(document, node)
        except NotLiteral:
            continue
    return found
