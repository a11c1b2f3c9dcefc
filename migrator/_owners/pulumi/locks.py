"""Finds a stack's lock before any write meets it. A preview and an export do not notice one."""

import json
import socket
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from migrator._errors import MigratorError
from migrator._owners.pulumi.cli import Pulumi
from migrator._owners.pulumi.project import StackName
from migrator._system.aws import Aws, plain_errors
from migrator._system.orphans import Orphan


@dataclass(frozen=True)
class Lock:
    holder: str
    # Only for a holder on this machine.
    pid: int | None = None
    since: float = 0

    def was_left_by(self, orphans: Iterable[Orphan]) -> bool:
        return any(each.pid == self.pid and each.was_alive_at(self.since) for each in orphans)


def lock_holders(pulumi: Pulumi, url: str, project: str) -> list[Lock]:
    """On a backend that we cannot look into, there seem to be none. Pulumi itself still refuses to write there."""
    stack = StackName.parse(pulumi.stack).stack
    places = [f".pulumi/locks/organization/{project}/{stack}/", f".pulumi/locks/{stack}/"]
    if url.startswith("file://"):
        top = pulumi.folder / Path(url.removeprefix("file://").partition("?")[0]).expanduser()
        return [_holder(file.read_bytes()) for place in places for file in (top / place).glob("*.json")]
    if url.startswith("s3://"):
        return _in_bucket(url, places)
    return [Lock("an update that is in progress")] if url.startswith("http") and pulumi.is_being_updated() else []


def _in_bucket(url: str, places: list[str]) -> list[Lock]:
    parts = urlsplit(url)
    options = {name: values[0] for name, values in parse_qs(parts.query).items()}
    prefixes = [f"{parts.path.strip('/')}/{place}".lstrip("/") for place in places if "endpoint" not in options]
    with suppress(MigratorError), plain_errors():
        s3 = Aws(options.get("profile"), None, read_only=True).client("s3", options.get("region"))
        listed = [s3.list_objects_v2(Bucket=parts.netloc, Prefix=prefix).get("Contents", []) for prefix in prefixes]
        return [
            _holder(s3.get_object(Bucket=parts.netloc, Key=each["Key"])["Body"].read())
            for some in listed
            for each in some
        ]
    return []


def _holder(content: bytes) -> Lock:
    try:
        lock = json.loads(content)
        since = datetime.fromisoformat(lock["timestamp"]).timestamp()
        holder = "process {pid} of {username} on {hostname}, since {timestamp}".format_map(lock)
        return Lock(holder, lock["pid"] if lock["hostname"] == socket.gethostname() else None, since)
    except (ValueError, KeyError, TypeError):
        return Lock("an unknown holder")
