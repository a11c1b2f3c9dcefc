"""Works out what the code alone says of a value: enough to tell what a module's inputs switch on and off.

Whatever comes from a resource, from a root's variable or from a function that is not listed here is `UNKNOWN`.
"""

import json
import operator
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

from migrator._hcl.document import Block
from migrator._hcl.json_syntax import JsonBlock
from migrator._hcl.literals import NotLiteral, scalar
from migrator._hcl.module import Module
from migrator._hcl.syntax import Node, call_arguments, children, inner_expressions, text_of, unwrapped
from migrator._hcl.traversals import SUFFIXES, names_in, object_items, plain_key, tokens
from migrator._hcl.tree import Calls, Tree

_Special = Enum("_Special", "UNKNOWN FAILED")
# FAILED is an error, which `try` passes over.
UNKNOWN, FAILED = _Special
_PRECEDENCE = [("||",), ("&&",), ("==", "!="), ("<", ">", "<=", ">="), ("+", "-"), ("*", "/", "%")]
_ON_NUMBERS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge, "+": operator.add}
_DEEPEST = 40


@dataclass(frozen=True)
class _Object:
    """One of which single keys can be asked for, though not all of them may be known."""

    get: Callable[[Any], Any]


def _get(value: Any, key: Any) -> Any:
    if value is UNKNOWN or key is UNKNOWN:
        return UNKNOWN
    if isinstance(value, _Object):
        return value.get(key)
    if isinstance(value, dict):
        return value.get(str(key), FAILED)
    return value[key] if isinstance(value, list) and isinstance(key, int) and 0 <= key < len(value) else FAILED


def _first_that_works(*values: Any) -> Any:
    return next((each for each in values if each is not FAILED), FAILED)


def _is_plain(value: Any) -> bool:
    return value is None or isinstance(value, bool | int | float | str)


def _lookup(value: Any, key: Any, default: Any = FAILED) -> Any:
    return _first_that_works(_get(value, key), default)


def _merge(*values: Any) -> Any:
    return _Object(lambda key: _first_that_works(*(_get(each, key) for each in reversed(values))))


def _length(value: Any) -> Any:
    return len(value) if isinstance(value, list | dict | str) else UNKNOWN


def _contains(items: Any, item: Any) -> Any:
    return item in items if isinstance(items, list) and all(map(_is_plain, [item, *items])) else UNKNOWN


def _toset(items: Any) -> Any:
    return {each: each for each in items} if isinstance(items, list) and all(map(_is_plain, items)) else UNKNOWN


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "try": _first_that_works,
    "lookup": _lookup,
    "merge": _merge,
    "length": _length,
    "contains": _contains,
    "toset": _toset,
}


def _combine(symbol: str, left: Any, right: Any) -> Any:
    if symbol in ("&&", "||"):
        decisive = symbol == "||"
        if left is decisive or right is decisive:
            return decisive
        return left if isinstance(left, bool) and isinstance(right, bool) else UNKNOWN
    if symbol in ("==", "!="):
        is_known = (_is_plain(left) and _is_plain(right)) or left is None or right is None
        if not is_known or isinstance(left, _Special) or isinstance(right, _Special):
            return UNKNOWN
        return (left == right) == (symbol == "==")
    are_numbers = type(left) in (int, float) and type(right) in (int, float)
    return _ON_NUMBERS[symbol](left, right) if are_numbers and symbol in _ON_NUMBERS else UNKNOWN


def _choose(condition: Any, then: Any, otherwise: Any, has_items: bool) -> Any:
    if isinstance(condition, bool):
        return then if condition else otherwise
    if has_items and {} in (then, otherwise):
        return otherwise if then == {} else then
    return UNKNOWN


@dataclass(frozen=True)
class Scope:
    """One instance of a module."""

    tree: Tree
    # Each call from the root down, with the key of its instance.
    path: Sequence[tuple[str, str | int | None]] = ()
    bound: Mapping[str, Any] = field(default_factory=dict)
    depth: int = 0
    # Whether the expression is the `for_each` of an instance that exists, and so is not empty.
    has_items: bool = False

    @property
    def calls(self) -> Calls:
        return tuple(name for name, _ in self.path)

    @property
    def module(self) -> Module:
        module = self.tree.module(self.calls)
        assert module
        return module

    def argument(self, declarations: Sequence[Block | JsonBlock], name: str, default: Any = UNKNOWN) -> Any:
        """As the last override leaves it."""
        for block in reversed(declarations):
            if isinstance(block, JsonBlock) and name in block.body:
                return UNKNOWN if "${" in json.dumps(block.body[name]) else block.body[name]
            if isinstance(block, Block) and (node := block.attributes().get(name)):
                return self.value(node)
        return default

    def has_instances(self, declarations: Sequence[Block | JsonBlock]) -> bool | None:
        """None where the code alone does not say."""
        number = self.argument(declarations, "count", self.argument(declarations, "for_each", 1))
        return bool(number) if isinstance(number, int | list | dict) else None

    def variable(self, name: str) -> Any:
        declared = self.module.declarations("variable", name)
        if not (self.path and declared):
            return UNKNOWN
        caller, (call_name, key) = Scope(self.tree, self.path[:-1], depth=self.depth + 1), self.path[-1]
        call = caller.module.declarations("module", call_name)
        existing = replace(caller, has_items=True)
        each = _Object(lambda part: key if part == "key" else _get(existing.argument(call, "for_each"), key))
        default = self.argument(declared, "default")
        given = replace(caller, bound={"each": each, "count": {"index": key}}).argument(call, name, default)
        if given is None and self.argument(declared, "nullable") is False:
            return default
        # In code that plans, this is an optional attribute that was left out.
        return UNKNOWN if given is FAILED else given

    def _local(self, name: str) -> Any:
        return Scope(self.tree, self.path, depth=self.depth + 1).argument(self.module.locals(name), name)

    def value(self, expression: Node) -> Any:
        return UNKNOWN if self.depth > _DEEPEST else self._conditional(deque(tokens(expression)))

    def _conditional(self, row: deque[Node]) -> Any:
        value = self._operation(row, 0)
        if not (row and row[0].type == "?"):
            return value
        row.popleft()
        then = self._conditional(row)
        row.popleft()
        return _choose(value, then, self._conditional(row), self.has_items)

    def _operation(self, row: deque[Node], level: int) -> Any:
        if level == len(_PRECEDENCE):
            return self._operand(row)
        value = self._operation(row, level + 1)
        while row and row[0].type in _PRECEDENCE[level]:
            value = _combine(row.popleft().type, value, self._operation(row, level + 1))
        return value

    def _operand(self, row: deque[Node]) -> Any:
        term = row.popleft()
        if term.type in ("!", "-"):
            inner = self._operand(row)
            return not inner if term.type == "!" and isinstance(inner, bool) else UNKNOWN
        if term.type == "(":
            value = self._conditional(row)
            row.popleft()
        else:
            value = self._term(term)
        while row and row[0].type in SUFFIXES:
            suffix = row.popleft()
            key = UNKNOWN if suffix.type == "splat" else plain_key(suffix)
            value = _get(value, self.value(inner_expressions(suffix.children[0])[0]) if key is None else key)
        return value

    def _term(self, term: Node) -> Any:
        if self.has_items:
            return replace(self, has_items=False)._term(term)
        if term.type == "variable_expr":
            named = {"var": _Object(self.variable), "local": _Object(self._local), **self.bound}
            return named.get(text_of(term), UNKNOWN)
        if (inner := unwrapped(term)).type == "tuple":
            return [self.value(each) for each in inner_expressions(inner)]
        if (items := object_items(term)) is not None:
            return _Object(lambda k: self.value(items[k]) if k in items else FAILED) if items else {}
        if term.type == "for_expr":
            return self._for(term.children[0])
        if term.type == "function_call" and (function := _FUNCTIONS.get(text_of(term.children[0]))):
            given, is_spread = call_arguments(term)
            if given and not is_spread:
                # With a wrong number of arguments, Terraform says best what is wrong.
                with suppress(TypeError):
                    return function(*(self.value(each) for each in given))
        with suppress(NotLiteral):
            return scalar(term)
        return UNKNOWN

    def _for(self, loop: Node) -> Any:
        (intro,) = children(loop, "for_intro")
        names = [text_of(each) for each in children(intro, "identifier")]
        blind = replace(self, bound={**self.bound, **dict.fromkeys(names, UNKNOWN)})
        conditions = [inner_expressions(each)[0] for each in children(loop, "for_cond")]
        if any(blind.value(each) is False for each in conditions):
            return {}
        results = inner_expressions(loop)
        if len(results) != 2 or len(names) != 2 or text_of(results[0]) != names[0]:
            return UNKNOWN

        def get(key: Any) -> Any:
            item = _get(self.value(inner_expressions(intro)[0]), key)
            inside = replace(self, bound={**self.bound, names[0]: key, names[1]: item})
            return FAILED if item is FAILED else inside.value(results[1])

        return _Object(get)


def sources_of(module: Module, block: Block, argument: str) -> set[str]:
    """The variables, resources, data sources and modules that an argument reads, directly or through locals."""
    found: set[str] = set()
    queue = [(block, argument)]
    while queue:
        holder, name = queue.pop()
        node = holder.attributes().get(name)
        for each in (names_in(node) if node else set()) - found:
            found.add(each)
            if (local := each.removeprefix("local.")) != each:
                queue += [(one, local) for one in module.locals(local)]
    return found
