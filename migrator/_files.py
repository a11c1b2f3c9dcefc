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
