"""One playbook, read and checked for its shape."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from migrator._errors import PlaybookError
from migrator._playbook.faults import validated
from migrator._playbook.schema import PlaybookSpec
from migrator._playbook.source import parse_yaml, read_text


@dataclass(frozen=True)
class Document:
    spec: PlaybookSpec
    # The same content as it was written, with positions.
    raw: dict[str, Any]
    folder: Path
    identity: str

    @classmethod
    def of(cls, raw: Any, folder: Path, identity: str, label: str = "") -> "Document":
        if not isinstance(raw, dict):
            raise PlaybookError(
                "a playbook is a map with `name` and `steps`", "Start with those keys.", where=f"{label}:1:1"
            )
        spec = validated(PlaybookSpec, raw, "the playbook", folder)
        assert spec
        return cls(spec, raw, folder, identity)

    @classmethod
    def read(cls, path: Path) -> "Document":
        nearby = path.absolute().is_relative_to(Path.cwd())
        label = os.path.relpath(path) if nearby else str(path)
        folder = path.absolute().parent.resolve()
        return cls.of(parse_yaml(read_text(path, label), label, folder), folder, str(path.resolve()), label)
