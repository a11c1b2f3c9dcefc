"""ecspresso's files are Go templates. This writes their actions, and reads such files without running them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_ACTION = re.compile(r"""\{\{(?:`[^`]*`|"(?:\\.|[^"\\])*"|(?!\}\})[^`"])*\}\}""")
_MUST_ENV = re.compile(r"""\{\{-?\s*must_env\s+[`"](\w+)[`"]\s*(\|\s*json_escape\s*)?-?\}\}""")
_BRACES = "{{`{{`}}"
_HOLE = re.compile("\ue000(\\d+)\ue001")


# A value that only ecspresso can work out.
COMPUTED = "\ue0000\ue001"


def literal(text: str) -> str:
    return text.replace("{{", _BRACES)


def from_environment(name: str) -> str:
    # Without the escape, a quote in the secret would break the JSON.
    return f"{{{{ must_env `{name}` | json_escape }}}}"


def from_state(address: str) -> str:
    # The plugin reads single quotes as double ones, which keeps the file valid JSON.
    return f"""{{{{ tfstate `{address.replace('"', "'")}` }}}}"""


def required_variables(text: str) -> list[str]:
    return sorted(set(re.findall(r"""must_env\s+[`"](\w+)""", text)))


def is_one_action(text: str) -> bool:
    return bool(_ACTION.fullmatch(text))


def is_templated(value: Any) -> bool:
    return isinstance(value, str) and bool(_HOLE.search(value))


@dataclass(frozen=True)
class Template:
    """A file's text with a numbered hole in place of each action, so that it can be parsed."""

    text: str
    actions: list[str]

    @classmethod
    def read(cls, content: bytes) -> "Template":
        actions: list[str] = []

        def hole(match: re.Match[str]) -> str:
            actions.append(match[0])
            return "{{" if match[0] == _BRACES else f"\ue000{len(actions) - 1}\ue001"

        return cls(_ACTION.sub(hole, content.decode("utf-8-sig", errors="replace")), actions)

    def as_json(self) -> dict[str, Any] | None:
        try:
            data = json.loads(self.text)
        except ValueError:
            return None
        return data.get("taskDefinition", data) if isinstance(data, dict) else None

    def variables_matching(self, live: Any) -> dict[str, str]:
        """Values for the `must_env` variables under which this file says what is live."""
        return dict(self._match(self.as_json(), live))

    def _match(self, written: Any, live: Any) -> Iterator[tuple[str, str]]:
        if isinstance(written, dict) and isinstance(live, dict):
            for key, value in written.items():
                yield from self._match(value, live.get(key))
        elif isinstance(written, list) and isinstance(live, list):
            named = {_identity(item): item for item in live if _identity(item)}
            for index, item in enumerate(written):
                by_place = live[index] if index < len(live) else None
                yield from self._match(item, named.get(_identity(item)) if _identity(item) else by_place)
        elif is_templated(written) and isinstance(live, str):
            parts = _HOLE.split(written)
            match = re.fullmatch("(.*?)".join(map(re.escape, parts[::2])), live, re.DOTALL)
            for number, value in zip(parts[1::2], match.groups() if match else (), strict=False):
                if action := _MUST_ENV.fullmatch(self.actions[int(number)]):
                    yield action[1], value if action[2] else json.dumps(value, ensure_ascii=False)[1:-1]


def _identity(item: Any) -> str:
    name = item.get("name") or item.get("key") if isinstance(item, dict) else None
    return name if isinstance(name, str) and not is_templated(name) else ""
