"""Between Python values and HCL's literals."""

import json
import re
from typing import Any

_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_ESCAPED = re.compile(r'\\(?:u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|([\\"nrt]))|([$%])\4\{')
_UNESCAPES = {escape[1]: char for char, escape in _ESCAPES.items()}


def to_hcl(value: Any) -> str:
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
    return json.dumps(value)


def plain_string(expression: str) -> str | None:
    """The text of a quoted string that interpolates nothing; else None."""
    if not re.fullmatch(r'"(?:\$\$\{|%%\{|\\.|(?![$%]\{)[^"\\\n])*+"', expression):
        return None
    return unescaped(expression[1:-1])


def unescaped(text: str) -> str:
    def one(match: re.Match[str]) -> str:
        if code := match[1] or match[2]:
            return chr(int(code, 16))
        return _UNESCAPES[match[3]] if match[3] else match[4] + "{"

    return _ESCAPED.sub(one, text)
