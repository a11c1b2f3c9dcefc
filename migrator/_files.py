"""Writes that are whole or absent, whenever the process dies."""

import hashlib
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

PRIVATE = 0o600
PRIVATE_FOLDER = 0o700


def write_atomically(path: Path, content: bytes, mode: int | None = None) -> None:
    """Replace a file in one move. Without a mode, an existing file keeps its own."""
    if mode is None and path.exists():
        mode = stat.S_IMODE(path.stat().st_mode)
    # A fixed name, so that the next attempt clears what a killed one left.
    pending = path.with_name(f".{path.name}.migrator-tmp")
    pending.unlink(missing_ok=True)
    try:
        descriptor = os.open(pending, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if mode is None else PRIVATE)
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            if mode is not None:
                os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        pending.replace(path)
    finally:
        pending.unlink(missing_ok=True)


def create_private(path: Path) -> BinaryIO:
    return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, PRIVATE), "wb")


def private_folder(path: Path) -> Path:
    if not path.is_dir():
        private_folder(path.parent)
        path.mkdir(mode=PRIVATE_FOLDER, exist_ok=True)
    return path


def blob_id(content: bytes) -> str:
    """The id that git gives this content."""
    return hashlib.sha1(b"blob %d\0%s" % (len(content), content), usedforsecurity=False).hexdigest()


def with_line_ends_of(model: bytes, content: bytes) -> bytes:
    if b"\n" not in model:
        return content
    return content.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n" if b"\r\n" in model else b"\n")


def matches_blob(content: bytes | None, blob: str | None) -> bool:
    """Whether it has that blob id but for its line ends, which git changes from one checkout to another."""
    if content is None or blob is None:
        return content is None and blob is None
    return blob_id(content) == blob or any(blob_id(with_line_ends_of(e, content)) == blob for e in (b"\n", b"\r\n"))


def links_to(path: Path) -> list[Path]:
    """Each link, to a file or to a folder, that is followed on the way to a path."""
    found: list[Path] = []
    queue = [path]
    while queue:
        whole = queue.pop()
        for each in (whole, *whole.parents):
            if each.is_symlink() and (link := each.parent.resolve() / each.name) not in found:
                found.append(link)
                queue.append(link.parent / link.readlink())
    return found


def can_be_read(path: Path) -> bool:
    """False, and no error, for text that is too long or otherwise unfit to be a path."""
    try:
        return os.access(path, os.R_OK)
    except ValueError:
        return False


def relative(path: Path, base: Path) -> str:
    return Path(os.path.relpath(path, base)).as_posix()


def normalised(path: Path) -> Path:
    """Fold `..` away without following links."""
    return Path(os.path.normpath(path))


def files_below(top: Path, left_out: str = r"\..*|node_modules") -> Iterator[Path]:
    """At any depth, but for names that match. A link to a folder is listed, and not followed."""
    is_left_out = re.compile(left_out).fullmatch
    for folder, inner, names in os.walk(top):
        inner[:] = sorted(name for name in inner if not is_left_out(name))
        links = [name for name in inner if Path(folder, name).is_symlink()]
        yield from (Path(folder, name) for name in sorted(names) + links if not is_left_out(name))
