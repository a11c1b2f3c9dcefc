"""The limits on the JSON documents that are read back: reports, audits, checkpoints and manifests."""

from pathlib import Path

from migrator._errors import PlaybookError

_MOST_BYTES = 50_000_000
# An empty list takes three bytes in a file, and twenty times that in memory.
_MOST_VALUES = 1_000_000


def read_bounded(path: Path) -> bytes:
    """All of the file, or enough of it to show that it is too large."""
    content = bytearray()
    with path.open("rb") as file:
        while len(content) <= _MOST_BYTES and (piece := file.read(1 << 16)):
            content += piece
    return bytes(content)


def limit_passed(content: bytes) -> str:
    """Judged without parsing: a value is counted for each comma and opening bracket."""
    if len(content) > _MOST_BYTES:
        return f"{_MOST_BYTES // 1_000_000} MB"
    is_crowded = len(content) > _MOST_VALUES and sum(map(content.count, (b",", b"[", b"{"))) > _MOST_VALUES
    return f"{_MOST_VALUES} values" if is_crowded else ""


def require_within_limits(content: bytes, label: object, remedy: str) -> None:
    if limit := limit_passed(content):
        raise PlaybookError(f"{label} is over the limit of {limit}", remedy)
