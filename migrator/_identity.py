"""Who is at work, and when, for locks and the history."""

import getpass
import os
import socket
from datetime import UTC, datetime


def user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"


def who() -> str:
    """In CI, the person who set the job off says more than the runner's account."""
    return f"{os.environ.get('GITHUB_ACTOR') or os.environ.get('GITLAB_USER_LOGIN') or user()}@{socket.gethostname()}"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def holder() -> str:
    return f"process {os.getpid()} of {who()}, since {now()}"
