"""References such as `${{ inputs.x }}`, and the conditions of `if`. There is nothing else: no functions, no loops."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from migrator._errors import PlaybookError

_STRING = r"""'(?:[^']|'')*'|"[^"]*\""""
_PATH = rf"[^\W\d][\w-]*(?:\.[\w-]+|\[\d+\]|\[(?:{_STRING})\])*"
_TOKEN = re.compile(rf"\s*(\$\{{\{{|\}}\}}|[=!<>]=|[<>()]|{_STRING}|-?\d+(?:\.\d+)?(?![\w.])|{_PATH})")
_REFERENCE = re.compile(rf"\$\{{\{{\s*({_PATH}|{_STRING})\s*\}}\}}")
_CONSTANTS = {"true": True, "false": False, "null": None}
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_CLOSERS = {"(": ")", "${{": "}}"}
_MOST_TOKENS = 200
_GRAMMAR = "A condition has references, 'text', numbers, == != < <= > >=, `and`, `or`, `not` and brackets."


@dataclass(frozen=True)
class Reference:
    parts: tuple[str | int, ...]

    def __str__(self) -> str:
        return ".".join(map(str, self.parts))


@dataclass(frozen=True)
class Operation:
    operator: str
    operands: tuple[Any, ...]


@cache
def split_text(text: str) -> tuple[str | Reference, ...]:
    """Text as its literal parts and its references. `${{ '${{' }}` is those three characters."""
    parts: list[str | Reference] = []
    position = 0
    while (start := text.find("${{", position)) >= 0:
        match = _REFERENCE.match(text, start)
        if not match:
            raise PlaybookError(
                "what follows `${{` is not a reference, closed by `}}`",
                "It takes inputs.NAME, steps.ID.outputs.NAME or env.NAME. For those characters, write ${{ '${{' }}.",
            )
        parts += [text[position:start], _unquoted(match[1]) if match[1][0] in "'\"" else _reference(match[1])]
        position = match.end()
    return tuple(part for part in [*parts, text[position:]] if part != "")


def escaped(value: Any) -> Any:
    """Values from flags, callers and states are data: a `${{` in them is not a reference."""
    if isinstance(value, Mapping):
        return {key: escaped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [escaped(item) for item in value]
    return value.replace("${{", "${{ '${{' }}") if isinstance(value, str) else value


def _reference(text: str) -> Reference:
    found = re.findall(rf"\[(\d+)\]|\[({_STRING})\]|([\w-]+)", text)
    return Reference(tuple(int(index) if index else _unquoted(key) if key else name for index, key, name in found))


def _unquoted(token: str) -> str:
    return token[1:-1].replace("''", "'") if token[0] == "'" else token[1:-1]


@cache
def parse_condition(text: str) -> Any:
    tokens, position = [], 0
    while text[position:].strip():
        match = _TOKEN.match(text, position)
        if not match:
            raise PlaybookError(f"this condition cannot be read from `{text[position:].strip()[:12]}` on", _GRAMMAR)
        tokens.append(match[1])
        position = match.end()
    if len(tokens) > _MOST_TOKENS:
        raise PlaybookError(f"this condition has over {_MOST_TOKENS} parts", "Compute it in a step.")
    parser = _Parser(tokens)
    tree = parser.joined("or")
    if parser.tokens:
        raise PlaybookError(f"`{parser.tokens[0]}` is not expected in this condition", _GRAMMAR)
    return tree


class _Parser:
    def __init__(self, tokens: list[str]) -> None:
        self.tokens = tokens

    def joined(self, word: str) -> Any:
        operand = self._negated if word == "and" else lambda: self.joined("and")
        operands = [operand()]
        while self._take(word):
            operands.append(operand())
        return Operation(word, tuple(operands)) if len(operands) > 1 else operands[0]

    def _negated(self) -> Any:
        if self._take("not"):
            return Operation("not", (self._negated(),))
        left = self._value()
        if self.tokens and self.tokens[0] in _COMPARISONS:
            return Operation(self.tokens.pop(0), (left, self._value()))
        return left

    def _value(self) -> Any:
        if not self.tokens:
            raise PlaybookError("this condition ends too soon", _GRAMMAR)
        token = self.tokens.pop(0)
        if token in _CLOSERS:
            inner = self.joined("or")
            if not self._take(_CLOSERS[token]):
                raise PlaybookError(f"this condition lacks a `{_CLOSERS[token]}`", _GRAMMAR)
            return inner
        if token[0] in "'\"":
            return _unquoted(token)
        if token[0] in "-0123456789":
            return float(token)
        if token in ("and", "or", "not") or not re.fullmatch(_PATH, token):
            raise PlaybookError(f"`{token}` is not expected in this condition", _GRAMMAR)
        return _CONSTANTS[token] if token in _CONSTANTS else _reference(token)

    def _take(self, token: str) -> bool:
        return self.tokens[:1] == [token] and bool(self.tokens.pop(0))


def nodes(tree: Any) -> Iterator[Any]:
    yield tree
    for operand in tree.operands if isinstance(tree, Operation) else ():
        yield from nodes(operand)


def holds(tree: Any, look_up: Callable[[Reference], Any]) -> bool:
    value = _evaluate(tree, look_up)
    # Variables and commands give text, and nobody who writes `false` there means yes.
    return value.lower() not in ("", "false", "0") if isinstance(value, str) else bool(value)


def _evaluate(tree: Any, look_up: Callable[[Reference], Any]) -> Any:
    if not isinstance(tree, Operation):
        return look_up(tree) if isinstance(tree, Reference) else tree
    if tree.operator in ("and", "or", "not"):
        truths = (holds(operand, look_up) for operand in tree.operands)
        return all(truths) if tree.operator == "and" else any(truths) != (tree.operator == "not")
    left, right = (_evaluate(operand, look_up) for operand in tree.operands)
    try:
        return _COMPARISONS[tree.operator](_as_kind_of(left, right), _as_kind_of(right, left))
    except TypeError:
        raise PlaybookError(
            f"`{tree.operator}` compares two numbers or two texts, and these are not", _GRAMMAR
        ) from None


def _as_kind_of(value: Any, other: Any) -> Any:
    if isinstance(value, str) and isinstance(other, bool):
        return _CONSTANTS.get(value.lower(), value)
    if isinstance(value, str) and isinstance(other, int | float) and re.fullmatch(r"-?\d+(\.\d+)?", value):
        return float(value)
    return value
