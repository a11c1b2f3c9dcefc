"""Reads expressions that are plain data, as in a backend's settings."""

import json
import re
import textwrap
from contextlib import suppress
from typing import Any

from migrator._hcl.document import Block, Document
from migrator._hcl.syntax import Node, inner_expressions, object_pairs, text_of, unwrapped
from migrator._hcl.values import string_of


class NotLiteral(Exception):
    """Only Terraform can work the value out."""


def literal(document: Document, node: Node) -> Any:
    inner, text = unwrapped(node), document.source(node)
    if inner.type == "tuple":
        return [literal(document, each) for each in inner_expressions(inner)]
    if inner.type == "object":
        return {_key(document, key): literal(document, value) for key, value in object_pairs(inner)}
    if inner.type == "heredoc_template" and "${" not in text and "%{" not in text:
        body = text[text.index("\n") + 1 : text.rindex("\n") + 1]
        return textwrap.dedent(body) if text.startswith("<<-") else body
    return scalar(node)


def scalar(node: Node) -> Any:
    """A quoted string, a number, a boolean or null."""
    kind, text = unwrapped(node).type, text_of(node)
    if kind in ("true", "false", "null_lit"):
        return json.loads(text)
    if kind in ("numeric_lit", "unary_operation") and text.removeprefix("-")[0].isdecimal():
        with suppress(ValueError):
            return int(text) if text.removeprefix("-").isdecimal() else float(text)
    if (string := string_of(node)) is None:
        raise NotLiteral
    return string


def _key(document: Document, node: Node) -> Any:
    text = document.source(node)
    return text if re.fullmatch(r"[\w-]+", text) else literal(document, node)


def literal_settings(holder: Block | Document) -> dict[str, Any]:
    """Its attributes and nested blocks, without those that are not plain data."""
    document = holder.document if isinstance(holder, Block) else holder
    found: dict[str, Any] = {each.kind: literal_settings(each) for each in holder.blocks()}
    for name, node in holder.attributes().items():
        with suppress(NotLiteral):
            found[name] = literal(document, node)
    return found
