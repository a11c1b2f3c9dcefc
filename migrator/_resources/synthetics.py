"""Reads, starts, stops and deletes CloudWatch Synthetics canaries."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from migrator._system.aws import Aws, plain_errors

_UNDER_WAY = ("CREATING", "UPDATING", "STARTING", "STOPPING", "DELETING")


@dataclass(frozen=True)
class Canary:
    name: str
    state: str
    reason_code: str
    reason: str
    role: str
    groups: frozenset[str]
    # It runs once, or for a set time, and then stops.
    schedule_ends: bool = False

    @classmethod
    def of(cls, described: dict[str, Any]) -> "Canary":
        status = described.get("Status", {})
        groups = frozenset(described.get("VpcConfig", {}).get("SecurityGroupIds", []))
        reason = (status.get("StateReasonCode", ""), status.get("StateReason", ""))
        schedule, role = described.get("Schedule", {}), described.get("ExecutionRoleArn", "")
        ends = schedule.get("DurationInSeconds") or re.match(r"rate\(0 ", schedule.get("Expression", ""))
        return cls(described["Name"], status.get("State", ""), *reason, role, groups, bool(ends))

    @property
    def is_running(self) -> bool:
        return self.state in ("RUNNING", "STARTING")

    @property
    def is_under_way(self) -> bool:
        return self.state in _UNDER_WAY

    @property
    def condition(self) -> str:
        return ": ".join(filter(None, [f"{self.name} is {self.state}", self.reason_code, self.reason]))


class Synthetics:
    def __init__(self, aws: Aws, region: str | None) -> None:
        self._client = aws.client("synthetics", region)

    def canaries(self) -> dict[str, Canary]:
        """All of the region's. Asking by name takes only five at a time."""
        found: dict[str, Canary] = {}
        page: dict[str, Any] = {}
        with plain_errors():
            while not page or page.get("NextToken"):
                page = self._client.describe_canaries(**({"NextToken": page["NextToken"]} if page else {}))
                found |= {each["Name"]: Canary.of(each) for each in page.get("Canaries", [])}
        return found

    def set_running(self, name: str, running: bool) -> None:
        with plain_errors():
            (self._client.start_canary if running else self._client.stop_canary)(Name=name)

    def delete(self, name: str) -> None:
        with plain_errors(), suppress(self._client.exceptions.ResourceNotFoundException):
            self._client.delete_canary(Name=name, DeleteLambda=True)
