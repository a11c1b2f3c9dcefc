"""The strings that a Terraform expression may yield, as far as they can be paths.

A value is a set of strings: a collection is the set of its keys and items, and a condition has both its results.
`ANY` stands for what only Terraform can work out. Paths are relative to the root, as Terraform's own are.
"""

from __future__ import annotations

import itertools
import math
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from migrator._hcl.document import Document
from migrator._hcl.traversals import SUFFIXES, inner_expressions, plain_key, tokens
from migrator._hcl.values import unescaped

if TYPE_CHECKING:
    from tree_sitter import Node

Values = frozenset[str]
# Any text, and any text without a slash.
ANY, ANY_NAME = "\0", "\1"
UNKNOWN: Values = frozenset({ANY})

_MOST_VALUES = 64
# These yield some of what they are given, unchanged.
_PASSING = re.compile(
    r"abspath|chomp|coalesce(list)?|compact|concat|distinct|element|flatten|keys|lookup|merge|(non)?sensitive|one"
    r"|pathexpand|reverse|setunion|slice|sort|to(list|map|set|string)|trimspace|try|values|zipmap|(json|yaml)encode"
)
_READING = re.compile(r"templatefile|file(exists|base64|md5|(base64)?sha\d+)?")
_YIELDING_A_NAME = re.compile(r"basename|can|contains|length|md5|sha\d+")
_VERB = re.compile(r"%[-+# 0-9.]*(?:\[(\d+)\])?[a-zA-Z]")
_GLOB = re.compile(r"\*\*/?|\{[^}]*/[^}]*\}|([*?]|\[[^\]]*\]|\{[^}]*\})")
_TEMPLATES = ("string_lit", "quoted_template", "heredoc_template")


def union(values: Iterable[Values]) -> Values:
    found = frozenset[str]().union(*values)
    return found if len(found) <= _MOST_VALUES else _leading_up(found)


def _leading_up(values: Values) -> Values:
    return frozenset(each if ".." in each else ANY for each in values)


def _joined(parts: Sequence[Values]) -> Values:
    if math.prod(map(len, parts)) > _MOST_VALUES:
        parts = [_leading_up(each) if len(each) > 1 else each for each in parts]
    if math.prod(map(len, parts)) > _MOST_VALUES**2:
        return frozenset(each + ANY for part in parts for each in part)
    return frozenset(map("".join, itertools.product(*(each or UNKNOWN for each in parts))))


def _formatted(form: str, arguments: Sequence[Values]) -> Values:
    parts, position = [], 0
    for number, piece in enumerate(_VERB.split(form)):
        if number % 2:
            position = int(piece) if piece else position + 1
            parts.append(arguments[position - 1] if 0 < position <= len(arguments) else UNKNOWN)
        else:
            parts.append(frozenset({piece}))
    return _joined(parts)


def _altered(value: str) -> str:
    """What a function that we do not know may make of a path: another one in the same folder."""
    folder, _, name = value.rstrip("/").rpartition("/")
    return value if name in (".", "..") or not folder else f"{folder}/{ANY}"


@dataclass(frozen=True)
class Evaluator:
    document: Document
    # The value of a reference, such as ("local", "top").
    look_up: Callable[[Sequence[str]], Values]
    # Told of each call that reads files: the function's name, and the paths.
    on_read: Callable[[str, Values], None]
    # The variables of loops.
    bound: Mapping[str, Values] = field(default_factory=dict)

    def value(self, expression: Node) -> Values:
        return union(self._terms(list(tokens(expression))))

    def _terms(self, row: Sequence[Node]) -> Iterator[Values]:
        for position, term in enumerate(row):
            if term.type == "variable_expr":
                suffixes = itertools.takewhile(lambda each: each.type in SUFFIXES, row[position + 1 :])
                keys = (plain_key(self.document, each) for each in suffixes if each.type == "get_attr")
                name = self.document.source(term)
                values = self.bound[name] if name in self.bound else self.look_up([name, *map(str, keys)])
            elif term.type == "index":
                self._all(inner_expressions(term.children[0]))
                continue
            elif term.is_named and term.type not in SUFFIXES:
                values = self._term(term)
            else:
                continue
            yield values

    def _all(self, expressions: Iterable[Node]) -> list[Values]:
        return [self.value(each) for each in expressions]

    def _term(self, term: Node) -> Values:
        if term.type == "function_call":
            given = [each for part in term.children if part.type == "function_arguments" for each in part.children]
            return self._call(self.document.source(term.children[0]), [e for e in given if e.type == "expression"])
        inner = term.children[0] if term.children else term
        if inner.type in _TEMPLATES:
            return self._template(inner)
        if inner.type == "tuple":
            return union(self._all(inner_expressions(inner)))
        if inner.type == "object":
            items = [inner_expressions(each) for each in inner.children if each.type == "object_elem"]
            return union(each for key, item in items for each in (self._key(key), self.value(item)))
        if term.type == "for_expr":
            inside = self._in_loop(next(each for each in inner.children if each.type == "for_intro"))
            inside._all(e for part in inner.children if part.type == "for_cond" for e in inner_expressions(part))
            return union(inside._all(inner_expressions(inner)))
        return frozenset({self.document.source(term)}) if term.type == "literal_value" else UNKNOWN

    def _key(self, key: Node) -> Values:
        is_bare = [each.type for each in tokens(key)] == ["variable_expr"]
        return frozenset({self.document.source(key)}) if is_bare else self.value(key)

    def _in_loop(self, intro: Node) -> Evaluator:
        *keys, item = (self.document.source(each) for each in intro.children if each.type == "identifier")
        items = union(self._all(inner_expressions(intro)))
        # The key of a list is a number.
        return replace(self, bound={**self.bound, **dict.fromkeys(keys, items | {ANY_NAME}), item: items})

    def _template(self, template: Node) -> Values:
        is_heredoc = template.type == "heredoc_template"
        first, *middle, last = template.children[is_heredoc:]
        parts, position = [], first.end_byte
        # The grammar leaves spaces out of a literal, so the text is taken from between the other parts.
        for part in [*(each for each in middle if each.type != "template_literal"), last]:
            text = self.document.text[position : part.start_byte].decode(errors="replace")
            parts += [frozenset({text if is_heredoc else unescaped(text)}), *([self._part(part)] * (part != last))]
            position = part.end_byte
        return frozenset(each.strip() for each in _joined(parts)) if is_heredoc else _joined(parts)

    def _part(self, part: Node) -> Values:
        if part.type == "expression":
            return self.value(part)
        if part.type == "template_literal":
            return frozenset({self.document.source(part)})
        if part.type == "template_interpolation":
            return union(self._all(inner_expressions(part)))
        inside = self._in_loop(part.children[0]) if part.type == "template_for" else self
        return union([UNKNOWN, *(inside._part(each) for each in part.named_children)])

    def _call(self, function: str, given: Sequence[Node]) -> Values:
        if function == "join" and len(given) == 2 and (items := _written_out(given[1])):
            separator = self.value(given[0])
            return _joined([each for item in self._all(items) for each in (separator, item)][1:])
        if not (arguments := self._all(given)):
            return UNKNOWN
        if _YIELDING_A_NAME.fullmatch(function):
            return frozenset(ANY_NAME)
        first, *others = arguments
        if _READING.fullmatch(function):
            self.on_read(function, first)
            # A template may read below a path that it is given, or hand it on.
            self.on_read("", union(others))
            return UNKNOWN
        if function == "fileset" and others:
            names = frozenset(_GLOB.sub(lambda match: ANY_NAME if match[1] else ANY, each) for each in others[0])
            self.on_read(function, _joined([first, frozenset("/"), names]))
            return names
        if function == "dirname":
            return frozenset(posixpath.normpath(f"{each}/..") if ANY not in each[-1:] else each for each in first)
        if function in ("format", "formatlist"):
            return union(_formatted(each, others) for each in first)
        if _PASSING.fullmatch(function):
            return union(arguments)
        if function == "join":
            return frozenset(each + ANY for each in union(others))
        return union([UNKNOWN, *arguments, frozenset(map(_altered, first))])


def _written_out(expression: Node) -> list[Node]:
    """The items, if the expression is just a list in brackets."""
    first, *others = tokens(expression)
    is_list = not others and first.type == "collection_value" and first.children[0].type == "tuple"
    return inner_expressions(first.children[0]) if is_list else []
