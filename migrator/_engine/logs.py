"""Keeps the secrets that a run has met out of the programs' output that it leaves in the store."""

from pathlib import Path

from migrator._files import PRIVATE, write_atomically
from migrator._secrets import Secrets


def mask_logs(folder: Path, secrets: Secrets) -> None:
    """Those written since the last time, so also those of a command that was killed."""
    stamp = folder.with_name("logs-masked")
    since = stamp.stat().st_mtime_ns if stamp.exists() else 0
    logs = [path for path in folder.iterdir() if path.stat().st_mtime_ns >= since]
    for path in logs:
        text = path.read_bytes().decode(errors="surrogateescape")
        if (masked := secrets.mask(text)) != text:
            write_atomically(path, masked.encode(errors="surrogateescape"), PRIVATE)
    if logs:
        write_atomically(stamp, b"", PRIVATE)
