"""Reads what a Terraform that was cut off has left: its lock, and its output."""

import os
import pwd
import re
import socket
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from migrator._hcl.values import with_keys_normalised
from migrator._system.orphans import Orphan
from migrator._system.process import json_lines

_TAKERS = {"OperationTypePlan": ("terraform-plan",), "OperationTypeApply": ("terraform-apply",)}
_OTHER_TAKERS = ("terraform-import", "terraform-state-rm", "terraform-state-push")


def is_own_lock(lock: Mapping[str, str], subject: str, orphans: Iterable[Orphan]) -> bool:
    """Whether this user took it on this machine while our Terraform, now dead, was at that work and not refused."""
    created = re.match(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d{1,6})?)\d* \+0000", lock.get("Created", ""))
    if not created or lock.get("Who") != f"{_account()}@{socket.gethostname()}":
        return False
    moment = datetime.fromisoformat(created[1]).replace(tzinfo=UTC).timestamp()
    return any(
        each.label.startswith(_TAKERS.get(lock.get("Operation", ""), _OTHER_TAKERS))
        and each.subject == subject
        and each.was_alive_at(moment)
        and "Error acquiring the state lock" not in each.output()
        for each in orphans
    )


def _account() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return ""


def creations(log: str) -> dict[str, str]:
    """What an apply may have created, by address: the id, or nothing where it did not get to say."""
    messages, found = list(json_lines(log)), {}
    # A create that is cancelled reports an error, though AWS may have carried it out.
    was_cancelled = bool(re.search(r"Interrupt received|interrupts received|execution halted|context canceled", log))
    for message in messages:
        hook = message.get("hook", {})
        address = with_keys_normalised(hook.get("resource", {}).get("addr", ""))
        if hook.get("action") == "create" and message["type"] in ("apply_start", "apply_complete"):
            found[address] = str(hook.get("id_value", ""))
        elif hook.get("action") == "create" and message["type"] == "apply_errored" and not was_cancelled:
            found.pop(address, None)
    return found
