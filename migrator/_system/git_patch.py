"""A patch in git's binary form, which names the text that stays by its place and leaves out the text that goes.

A usual patch quotes both, and a block that is taken out of Terraform's code may hold a password.
git cannot write such a patch: its own binary form adds a reverse hunk with the removed text, and `git apply` refuses
what `-U0` and `--irreversible-delete` give. dulwich offers only the delta, and spells out text that stays.
"""

import base64
import itertools
import re
import zlib
from collections.abc import Iterator
from difflib import SequenceMatcher

from migrator._files import blob_id

_LINE_LENGTHS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
_LONGEST_COPY = 0xFFFF
_LONGEST_INSERT = 0x7F


def without_old_text(name: str, before: bytes, after: bytes | None) -> bytes:
    # The checkout may have line ends that the commit has not.
    after = after.replace(b"\r\n", b"\n") if after and b"\n" in before and b"\r\n" not in before else after
    if after == before:
        return b""
    quoted = "".join(chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:03o}" for c in name.encode())
    head = [f'diff --git "a/{quoted}" "b/{quoted}"', *(["deleted file mode 100644"] if after is None else [])]
    head += [f"index {blob_id(before)}..{'0' * 40 if after is None else blob_id(after)}", "GIT binary patch"]
    kind, data = ("delta", b"".join(_delta(before, after))) if before and after else ("literal", after or b"")
    lines = [
        _LINE_LENGTHS[len(part) - 1 : len(part)] + base64.b85encode(part, pad=True)
        for part in _pieces(zlib.compress(data), 52)
    ]
    return b"\n".join([*map(str.encode, [*head, f"{kind} {len(data)}"]), *lines, b"", b""])


def _delta(before: bytes, after: bytes) -> Iterator[bytes]:
    yield _size(len(before)) + _size(len(after))
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    offsets = [0, *itertools.accumulate(map(len, old))]
    for kind, low, high, first, last in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind == "equal":
            for start in range(offsets[low], offsets[high], _LONGEST_COPY):
                length = min(_LONGEST_COPY, offsets[high] - start)
                yield b"\xbf" + start.to_bytes(4, "little") + length.to_bytes(2, "little")
        else:
            yield from _changed(before, b"".join(new[first:last]))


def _changed(before: bytes, text: bytes) -> Iterator[bytes]:
    """Old words are copied too, from anywhere: a line that stays may count as new among others like it."""
    for word in filter(None, re.split(rb"(\s+)", text)):
        if 2 < len(word) <= _LONGEST_COPY and (place := before.find(word)) >= 0:
            yield b"\xbf" + place.to_bytes(4, "little") + len(word).to_bytes(2, "little")
        else:
            yield from (bytes([len(part)]) + part for part in _pieces(word, _LONGEST_INSERT))


def _size(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _size(number >> 7)


def _pieces(data: bytes, size: int) -> list[bytes]:
    return [data[start : start + size] for start in range(0, len(data), size)]
