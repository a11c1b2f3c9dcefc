"""Between Python values and HCL's literals."""

import itertools
import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from migrator._hcl.syntax import Node, parse_expression, text_of, unwrapped

_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_ESCAPED = re.compile(r'\\(?:u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|([\\"nrt]))|([$%])\4\{')
# Such a key needs no quotes. An object that starts with `for` would be a loop.
_NAME = re.compile(r"(?!(?:for|true|false|null)$)[A-Za-z_][A-Za-z0-9_-]*")
_LONGEST = 80
_UNESCAPES = {escape[1]: char for char, escape in _ESCAPES.items()}


class Expression(str):
    """Code, where a value would be quoted."""


@dataclass(frozen=True)
class Call:
    function: str
    arguments: Sequence[Any]


class SetValue(list[Any]):
    """Written as a literal, it would be a tuple, which `for_each` refuses and a plan tells apart."""


class ListValue(list[Any]):
    pass


class MapValue(dict[str, Any]):
    pass


COLLECTIONS: dict[str, type] = {"toset": SetValue, "tolist": ListValue, "tomap": MapValue}


def _with_conversion(value: Any) -> Any:
    function = next((name for name, kind in COLLECTIONS.items() if isinstance(value, kind)), None)
    return Call(function, [value.copy()]) if function else value


def to_hcl(value: Any) -> str:
    if isinstance(value := _with_conversion(value), Expression):
        return value
    if isinstance(value, Call):
        return f"{value.function}({', '.join(map(to_hcl, value.arguments))})"
    if isinstance(value, str):
        escaped = "".join(_ESCAPES.get(char) or (char if char >= " " else f"\\u{ord(char):04x}") for char in value)
        # Doubling the sign is the usual escape, but it misreads when the text has the sign twice already.
        escaped = re.sub(r"([$%])\1+\{", lambda run: f"\\u{ord(run[1]):04x}" * (len(run[0]) - 1) + "\\u007b", escaped)
        return '"' + escaped.replace("${", "$${").replace("%{", "%%{") + '"'
    if isinstance(value, dict):
        pairs = ", ".join(f"{to_hcl(key)} = {to_hcl(item)}" for key, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(to_hcl, value))}]"
    # The parser takes no exponent after a whole number.
    return f"{Decimal(repr(value)):f}" if isinstance(value, float) else json.dumps(value)


def quoted_key(key: str) -> str:
    """The one spelling that a key has in our addresses. It is valid in code and on Terraform's command line."""

    def visible(char: str) -> str:
        return char if char.isprintable() else f"\\u{ord(char):04x}" if char <= "\uffff" else f"\\U{ord(char):08x}"

    return "".join(map(visible, to_hcl(unicodedata.normalize("NFC", key))))


def with_keys_normalised(address: str) -> str:
    """People, states and each version of Terraform spell the same key in different ways."""
    if '"' not in address:
        return address
    return re.sub(r'"((?:[^"\\]|\\.)*)"', lambda key: quoted_key(unescaped(key[1])), address)


def assignment_lines(values: Mapping[str, Any]) -> list[str]:
    """As `terraform fmt` lays them out. A leading tab stands for one level of indentation."""
    lines: list[str] = []
    written = [(name if _NAME.fullmatch(name) else to_hcl(name), value_lines(each)) for name, each in values.items()]
    for is_short, group in itertools.groupby(written, lambda each: len(each[1]) == 1):
        some = list(group)
        width = max(len(name) for name, _ in some) if is_short else 0
        lines += [line for name, (first, *rest) in some for line in (f"{name:<{width}} = {first}", *rest)]
    return lines


def value_lines(value: Any) -> list[str]:
    if isinstance(value := _with_conversion(value), Call):
        inner = [value_lines(each) for each in value.arguments]
        return (f"{value.function}(" + ", ".join("\n".join(each) for each in inner) + ")").split("\n")
    if isinstance(value, dict) and value:
        return ["{", *(f"\t{line}" for line in assignment_lines(value)), "}"]
    if isinstance(value, list) and (len(to_hcl(value)) > _LONGEST or any(isinstance(e, dict | Call) for e in value)):
        return ["[", *(f"\t{line}" for each in value for line in ("\n".join(value_lines(each)) + ",").split("\n")), "]"]
    return [to_hcl(value)]


def plain_string(expression: str) -> str | None:
    """The text of a quoted string that interpolates nothing; else None."""
    node = parse_expression(expression) if expression.startswith('"') else None
    return string_of(node) if node else None


def string_of(node: Node) -> str | None:
    """The same, of an expression or a label that has been parsed."""
    if unwrapped(node).type not in ("string_lit", "quoted_template"):
        return None
    # The grammar misses the escape in `$$${`, and takes that string for a template.
    text = text_of(node)[1:-1]
    return None if "${" in text.replace("$${", " ") or "%{" in text.replace("%%{", " ") else unescaped(text)


def unescaped(text: str) -> str:
    def one(match: re.Match[str]) -> str:
        if code := match[1] or match[2]:
            return chr(int(code, 16))
        return _UNESCAPES[match[3]] if match[3] else match[4] + "{"

    return _ESCAPED.sub(one, text)
