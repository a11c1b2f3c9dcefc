"""The strings that a Terraform expression may yield, as far as they can be paths.

A value is a set of strings: a collection taken whole is all that it holds, and a condition has both its results.
`ANY` stands for what only Terraform can work out. Paths are relative to the root, as Terraform's own are.
"""

from __future__ import annotations

import itertools
import math
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from migrator._hcl.syntax import Node, call_arguments, children, inner_expressions, object_pairs, text_of, unwrapped
from migrator._hcl.traversals import SUFFIXES, plain_key, tokens
from migrator._hcl.values import unescaped

Values = frozenset[str]
# Any text, and any text without a slash.
ANY, ANY_NAME = "\0", "\1"
WILDCARD = re.compile(f"[{ANY}{ANY_NAME}]+")
UNKNOWN: Values = frozenset({ANY})
# The way from a value to the part of it that is wanted. Besides names, it may have any item, or a collection's keys.
Keys = tuple[str, ...]
ITEM, KEY = "\2", "\3"
Parts = Callable[[Keys], Values]

_MOST_VALUES = 64
_DEEPEST_LIST = 4
# These yield some of what they are given, in the same shape; and these, in another.
_KEEPING = re.compile(
    r"coalesce(list)?|compact|concat|distinct|merge|(non)?sensitive|reverse|setunion|slice|sort|to(list|map|set)|try"
)
_PASSING = re.compile(r"abspath|chomp|keys|one|pathexpand|tostring|trimspace|zipmap|(json|yaml)encode")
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
    combinations = itertools.product(*(each or UNKNOWN for each in parts))
    return frozenset("".join(each) for each in combinations if not _repeats_a_guess(each, parts))


def _repeats_a_guess(combination: Sequence[str], parts: Sequence[Values]) -> bool:
    """Two parts of one collection cannot always be told apart, and `../..` twice would lead far too high."""
    guesses = [each for each, part in zip(combination, parts, strict=True) if len(part) > 1 and ".." in each]
    return len(set(guesses)) < len(guesses)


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
    # The value of a reference, such as ("local", "top").
    look_up: Callable[[Keys], Values]
    # Told of each call that reads files: the function's name, and the paths.
    on_read: Callable[[str, Values], None]
    # The variables of loops.
    bound: Mapping[str, Parts] = field(default_factory=dict)

    def value(self, expression: Node, keys: Keys = ()) -> Values:
        row = list(tokens(expression))
        if any(one.type == ")" and other.type in SUFFIXES for one, other in itertools.pairwise(row)):
            keys = ()
        return union(self._terms(row, keys))

    def _terms(self, row: Sequence[Node], keys: Keys) -> Iterator[Values]:
        for position, term in enumerate(row):
            if term.type == "index":
                self._all(inner_expressions(term.children[0]))
            elif term.type == "variable_expr":
                name, wanted = text_of(term), self._keys(row[position + 1 :], keys)
                yield self.bound[name](wanted) if name in self.bound else self.look_up((name, *wanted))
            elif term.is_named and term.type not in SUFFIXES:
                if (wanted := self._keys(row[position + 1 :], keys)) != keys:
                    # The parts that are left out read their files too.
                    self._term(term, ())
                yield self._term(term, wanted)

    def _keys(self, following: Sequence[Node], keys: Keys) -> Keys:
        own: list[str] = []
        for suffix in itertools.takewhile(lambda each: each.type in SUFFIXES, following):
            if suffix.type == "splat":
                return tuple(own)
            own.append(ITEM if (key := plain_key(suffix)) is None else str(key))
        return (*own, *keys)

    def _all(self, expressions: Iterable[Node], keys: Keys = ()) -> list[Values]:
        return [self.value(each, keys) for each in expressions]

    def _term(self, term: Node, keys: Keys) -> Values:
        if term.type == "function_call":
            name, (arguments, is_spread) = text_of(term.children[0]), call_arguments(term)
            return self._call(name, arguments, (ITEM, *keys) if is_spread and keys else keys)
        inner = term.children[0] if term.children else term
        if inner.type == "tuple":
            # The keys of a list are numbers, and those of a set are its items.
            numbers = frozenset(ANY_NAME if keys[:1] == (KEY,) else "")
            return union(self._all(inner_expressions(inner), keys[1:])) | numbers
        if inner.type == "object":
            return union(self._item(key, item, keys) for key, item in object_pairs(inner))
        if term.type == "for_expr":
            return self._for(inner, keys)
        if inner.type in _TEMPLATES:
            # Text has no parts, but `"${x}"` is `x` itself.
            alone = inner_expressions(inner.children[1]) if len(inner.children) == 3 else []
            return union(self._all(alone, keys)) if keys else self._template(inner)
        return frozenset({text_of(term)}) if term.type == "literal_value" else UNKNOWN

    def _item(self, key: Node, item: Node, keys: Keys) -> Values:
        is_bare = unwrapped(key).type == "identifier"
        names = frozenset({text_of(key)}) if is_bare else self.value(key)
        if not keys:
            return names | self.value(item)
        if keys[0] == KEY:
            return names
        is_meant = keys[0] in (ITEM, *names) or any(map(WILDCARD.search, names))
        return self.value(item, keys[1:]) if is_meant else frozenset()

    def _for(self, loop: Node, keys: Keys) -> Values:
        inside = self._in_loop(children(loop, "for_intro")[0])
        results = inner_expressions(loop)
        if not keys or children(loop, "ellipsis"):
            inside._all(e for part in children(loop, "for_cond") for e in inner_expressions(part))
            return union(inside._all(results))
        if keys[0] == KEY:
            return inside.value(results[0]) | frozenset(ANY_NAME if len(results) == 1 else "")
        return inside.value(results[-1], keys[1:])

    def _in_loop(self, intro: Node) -> Evaluator:
        names = [text_of(each) for each in children(intro, "identifier")]
        (collection,) = inner_expressions(intro)
        parts: list[Parts] = [
            cache(lambda keys: self.value(collection, (ITEM, *keys))),
            cache(lambda _: self.value(collection, (KEY,))),
        ]
        self.value(collection)
        return replace(self, bound={**self.bound, **dict(zip(reversed(names), parts, strict=False))})

    def _template(self, template: Node) -> Values:
        is_heredoc = template.type == "heredoc_template"
        first, *middle, last = template.children[1:] if is_heredoc else template.children
        parts, position = [], first.end_byte
        written, start = template.text or b"", template.start_byte
        # The grammar leaves spaces out of a literal, so the text is taken from between the other parts.
        for part in [*(each for each in middle if each.type != "template_literal"), last]:
            text = written[position - start : part.start_byte - start].decode(errors="replace")
            parts.append(frozenset({text if is_heredoc else unescaped(text)}))
            if part != last:
                parts.append(self._part(part))
            position = part.end_byte
        return frozenset(each.strip() for each in _joined(parts)) if is_heredoc else _joined(parts)

    def _part(self, part: Node) -> Values:
        if part.type == "expression":
            return self.value(part)
        if part.type == "template_literal":
            return frozenset({text_of(part)})
        if part.type == "template_interpolation":
            return union(self._all(inner_expressions(part)))
        inside = self._in_loop(part.children[0]) if part.type == "template_for" else self
        return union([UNKNOWN, *(inside._part(each) for each in part.named_children)])

    def _call(self, function: str, given: Sequence[Node], keys: Keys) -> Values:
        if _KEEPING.fullmatch(function):
            return union(self._all(given, keys))
        if function in ("element", "lookup") and given:
            self._all(() if keys else given[:2])
            return union([self.value(given[0], (ITEM, *keys)), *self._all(given[2:], keys)])
        if function in ("flatten", "values"):
            ways = [(ITEM,) * depth + keys[1:] for depth in range(1, _DEEPEST_LIST + 1)] if keys[1:] else [()]
            return union(each for way in ways for each in self._all(given, way))
        listed = unwrapped(given[1]) if function == "join" and len(given) == 2 else None
        if listed and listed.type == "tuple" and (items := inner_expressions(listed)):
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
