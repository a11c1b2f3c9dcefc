"""Terraform reads UTF-8 alone, but lets any byte pass in a comment."""

import re
from pathlib import Path

from migrator._errors import BlockedError
from migrator._hcl.document import Document

_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


def require_utf8(path: Path, content: bytes, label: str) -> str:
    """Returns a warning if only comments are in another encoding."""
    text = content.decode(errors="surrogateescape")
    if not (first := _NOT_TEXT.search(text)):
        return ""
    line = text.count("\n", 0, first.start()) + 1
    if b"\0" not in content and path.suffix != ".json" and _are_in_comments(path, content):
        return f"{label}:{line}: a comment is not UTF-8 text. Terraform accepts that, and its bytes are kept."
    raise BlockedError(
        f"{label}:{line}: this file is not UTF-8 text, so Terraform cannot read it",
        "Save it as UTF-8. Then run the same command again.",
    )


def _are_in_comments(path: Path, content: bytes) -> bool:
    # One character for each byte, so that offsets hold.
    masked = re.sub(rb"[\x80-\xff]", b"x", content)
    try:
        root = Document(path, masked).root
    except BlockedError:
        return False
    runs = (each for each in re.finditer(rb"[\x80-\xff]+", content) if not _is_utf8(each[0]))
    return all((node := root.descendant_for_byte_range(*each.span())) and node.type == "comment" for each in runs)


def _is_utf8(content: bytes) -> bool:
    return not _NOT_TEXT.search(content.decode(errors="surrogateescape"))
