"""Takes an edit back out of a file that people have changed since."""

import re
from collections.abc import Callable
from difflib import SequenceMatcher

Hunk = tuple[int, int, list[bytes]]


def taken_back(before: bytes, after: bytes, current: bytes) -> bytes | None:
    """`current` without the change from `before` to `after`. None where a later change overlaps it."""
    if current in (before, after):
        return before
    newline = b"\r\n" if b"\r\n" in current else b"\n"
    base, theirs = after.splitlines(keepends=True), current.splitlines(keepends=True)
    their_hunks, merged, position = _hunks(base, theirs), [], 0
    for start, end, lines in _hunks(base, before.splitlines(keepends=True), list):
        if any((low, high, _keys(new)) == (start, end, _keys(lines)) for low, high, new in their_hunks):
            continue
        if any((low < end and start < high) or low == high == start == end for low, high, _ in their_hunks):
            return None
        shift = sum(len(new) - (high - low) for low, high, new in their_hunks if high <= start)
        merged += [*theirs[position : start + shift], *(re.sub(rb"\r?\n", newline, line) for line in lines)]
        position = end + shift
    merged += theirs[position:]
    return b"".join(line if line.endswith(b"\n") else line + newline for line in merged[:-1]) + b"".join(merged[-1:])


def _keys(lines: list[bytes]) -> list[bytes]:
    """A formatter's alignment and git's line ends are no change."""
    return [b" ".join(line.split()) for line in lines]


def _hunks(old: list[bytes], new: list[bytes], keys: Callable[[list[bytes]], list[bytes]] = _keys) -> list[Hunk]:
    matcher = SequenceMatcher(None, keys(old), keys(new), autojunk=False)
    return [(low, high, new[first:last]) for kind, low, high, first, last in matcher.get_opcodes() if kind != "equal"]
