"""Reads and removes a root's backend declaration."""

import json
from pathlib import Path
from typing import Any

from migrator._hcl.document import Block, Document
from migrator._hcl.edits import remove_block


def declares_backend(path: Path, content: bytes) -> bool:
    return without_backend(path, content) != content


def without_backend(path: Path, content: bytes) -> bytes:
    if b"terraform" not in content or not (b"backend" in content or b"cloud" in content):
        return content
    if path.suffix == ".json":
        return _without_json_backend(content)
    document = Document(path, content)
    while blocks := _backend_blocks(document):
        remove_block(blocks[0])
    return document.text


def _backend_blocks(document: Document) -> list[Block]:
    return [
        inner for outer in document.blocks("terraform") for inner in outer.blocks("backend") + outer.blocks("cloud")
    ]


def _without_json_backend(content: bytes) -> bytes:
    try:
        data: Any = json.loads(content)
        settings = data.get("terraform", [])
        blocks = settings if isinstance(settings, list) else [settings]
        removed = [block.pop(kind) for block in blocks for kind in ("backend", "cloud") if kind in block]
    except (ValueError, AttributeError, TypeError):
        # Terraform says best what is wrong with the file.
        return content
    return json.dumps(data).encode() if removed else content
