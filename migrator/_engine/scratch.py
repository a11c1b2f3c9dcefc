"""The folder for plans and copies, which hold secrets. It is removed however the run ends."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from migrator._files import private_folder

_PREFIX = "migrator-scratch-"
# Its input ends once we and all our children have, even by kill -9.
_JANITOR = 'while read -r _; do :; done; rm -rf -- "$1"'


@contextmanager
def scratch_folder(parent: Path | None, children_at_work: set[int]) -> Iterator[tuple[Path, int]]:
    """Gives the folder, and the descriptor that keeps it alive. Without a parent it is in the temporary folder."""
    for place in filter(None, [parent, Path(tempfile.gettempdir())]):
        _sweep(place)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent and private_folder(parent))).resolve()
    held = os.open(folder, os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_EX)
    janitor = subprocess.Popen(
        ["/bin/sh", "-c", _JANITOR, "sh", folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env={"PATH": os.defpath},
        start_new_session=True,
    )
    assert janitor.stdin
    try:
        (folder / "held").touch()
        yield folder, janitor.stdin.fileno()
    finally:
        # After a second Ctrl-C a child is still at work there, and the janitor waits for it.
        if not children_at_work:
            shutil.rmtree(folder, ignore_errors=True)
            janitor.kill()
            janitor.wait()
        janitor.stdin.close()
        os.close(held)


def _sweep(parent: Path) -> None:
    """Remove what is left when the janitor died too, as in a power cut."""
    for mark in parent.glob(f"{_PREFIX}*/held"):
        with suppress(OSError):
            descriptor = os.open(mark.parent, os.O_RDONLY | os.O_NOFOLLOW)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.fstat(descriptor).st_uid == os.getuid():
                    shutil.rmtree(mark.parent)
            finally:
                os.close(descriptor)
