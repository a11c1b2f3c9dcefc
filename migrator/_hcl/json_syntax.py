"""Reads Terraform's JSON syntax. Such files are usually generated, and are never edited."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from migrator._errors import BlockedError
from migrator._hcl.values import with_keys_normalised


@dataclass(frozen=True)
class JsonBlock:
    path: Path
    where: str
    kind: str
    labels: tuple[str, ...]
    body: dict[str, Any]

    def string(self, name: str) -> str | None:
        value = self.body.get(name)
        return value if isinstance(value, str) else None

    def address(self, name: str) -> str:
        return with_keys_normalised(self.string(name) or "")

    def nested(self, kind: str) -> list[dict[str, Any]]:
        return _objects(self.body.get(kind))

    def ignored(self) -> list[str]:
        found = [each.get("ignore_changes") for each in self.nested("lifecycle")]
        return [str(name) for each in found if each for name in (each if isinstance(each, list) else [each])]


class JsonFile:
    def __init__(self, path: Path, content: bytes, label: str) -> None:
        self._path = path
        self._text = content.decode("utf-8-sig", errors="replace")
        self._label = label

    @cached_property
    def _data(self) -> Any:
        try:
            return json.loads(self._text, object_pairs_hook=_keeping_repeats)
        except json.JSONDecodeError as error:
            raise BlockedError(
                f"{self._label}:{error.lineno}: this is not valid JSON", "Make `terraform validate` pass first."
            ) from None

    def blocks(self, kind: str, *labels: str) -> list[JsonBlock]:
        if f'"{kind}"' not in self._text:
            return []
        depth = {"resource": 2, "data": 2, "module": 1, "variable": 1, "output": 1}.get(kind, 0)
        found: list[tuple[tuple[str, ...], Any]] = [((), each.get(kind)) for each in _objects(self._data)]
        for level in range(depth):
            found = [
                ((*names, name), value)
                for names, parent in found
                for each in _objects(parent)
                for name, value in each.items()
                if labels[level : level + 1] in ((), (name,))
            ]
        return [
            JsonBlock(self._path, self._place_of(kind, *names), kind, names, body)
            for names, value in found
            for body in _objects(value)
        ]

    def mentions(self, address: str) -> list[str]:
        pattern = rf"(?<![\w.-]){re.escape(address)}(?![\w-])"
        return [self._where(match.start()) for match in re.finditer(pattern, self._text)]

    def _place_of(self, *keys: str) -> str:
        offset = 0
        for key in keys:
            match = re.compile(rf'"{re.escape(key)}"\s*:').search(self._text, offset)
            offset = match.start() if match else offset
        return self._where(offset)

    def _where(self, offset: int) -> str:
        line = self._text.count("\n", 0, offset) + 1
        return f"{self._label}:{line}"


def _keeping_repeats(pairs: list[tuple[str, Any]]) -> Any:
    """A key may be repeated, which means the same as a list of objects."""
    return dict(pairs) if len(dict(pairs)) == len(pairs) else [{key: value} for key, value in pairs]


def _objects(value: Any) -> list[dict[str, Any]]:
    if isinstance(value, list):
        return [each for item in value for each in _objects(item)]
    return [value] if isinstance(value, dict) else []
