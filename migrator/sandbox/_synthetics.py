"""CloudWatch Synthetics as a state machine, with IAM lag and Lambda's network interfaces. No script ever runs."""

import json
import math
import re
import time
import uuid
from collections.abc import Callable
from typing import Any

from moto.core.models import DEFAULT_ACCOUNT_ID
from moto.ec2.models import ec2_backends
from werkzeug.wrappers import Request, Response

from migrator.sandbox import _iam
from migrator.sandbox._faults import Faults
from migrator.sandbox._sandbox import REGION

_TRANSITION = 0.3
_PAGE = 20
_MOST_NAMES = 5
_VPC_ACTIONS = ("CreateNetworkInterface", "DescribeNetworkInterfaces", "DeleteNetworkInterface")
_ROUTES = {
    "POST /canary": "CreateCanary",
    "POST /canaries": "DescribeCanaries",
    "GET /canary/([^/]+)": "GetCanary",
    "PATCH /canary/([^/]+)": "UpdateCanary",
    "DELETE /canary/([^/]+)": "DeleteCanary",
    "POST /canary/([^/]+)/start": "StartCanary",
    "POST /canary/([^/]+)/stop": "StopCanary",
}
Canary = dict[str, Any]


class _Refused(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        self.response = Response(json.dumps({"Message": message}), status, {"x-amzn-ErrorType": code})


def route(request: Request) -> tuple[str, str]:
    """The operation, and the canary that the path names."""
    for pattern, operation in _ROUTES.items():
        if match := re.fullmatch(pattern, f"{request.method} {request.path}"):
            return operation, match[1] if match.groups() else ""
    return request.method, ""


class Synthetics:
    def __init__(self, faults: Callable[[], Faults]) -> None:
        self._faults = faults
        self._canaries: dict[str, Canary] = {}
        self._under_way: dict[str, tuple[float, Callable[[], object]]] = {}
        # By subnet and set of groups: the interface's id, and when a canary last needed it.
        self._interfaces: dict[tuple[str, frozenset[str]], tuple[str, float]] = {}
        self.iam_written_at = -math.inf

    def answer(self, request: Request, body: bytes) -> Response:
        operation, name = route(request)
        given = json.loads(body or b"{}")
        try:
            reply = self._perform(operation, name, given)
        except _Refused as refusal:
            return refusal.response
        return Response(json.dumps(reply), mimetype="application/json")

    def _perform(self, operation: str, name: str, given: dict[str, Any]) -> dict[str, Any]:
        if operation == "CreateCanary":
            return {"Canary": self._create(given)}
        if operation == "DescribeCanaries":
            return self._describe(given.get("Names") or [], int(given.get("NextToken") or 0))
        if name not in self._canaries:
            raise _Refused(404, "ResourceNotFoundException", f"Canary {name} does not exist.")
        canary = self._canaries[name]
        if operation == "GetCanary":
            return {"Canary": canary}
        if operation == "UpdateCanary":
            self._update(canary, given)
        elif operation == "DeleteCanary":
            self._begin(canary, ("READY", "STOPPED", "ERROR"), "DELETING", lambda: self._canaries.pop(name))
        elif operation == "StartCanary":
            self._begin(canary, ("READY", "STOPPED"), "STARTING", lambda: canary["Status"].update(State="RUNNING"))
        else:
            self._begin(canary, ("RUNNING",), "STOPPING", lambda: canary["Status"].update(State="STOPPED"))
        return {}

    def _describe(self, names: list[str], start: int) -> dict[str, Any]:
        if len(names) > _MOST_NAMES:
            raise _Refused(400, "ValidationException", f"At most {_MOST_NAMES} names may be given.")
        found = [each for name, each in sorted(self._canaries.items()) if not names or name in names]
        more = {"NextToken": str(start + _PAGE)} if len(found) > start + _PAGE else {}
        return {"Canaries": found[start : start + _PAGE], **more}

    def _create(self, given: dict[str, Any]) -> Canary:
        name = given["Name"]
        if name in self._canaries:
            raise _Refused(409, "ConflictException", f"Canary with name {name} already exists.")
        canary = self._canaries[name] = {
            "Id": str(uuid.uuid4()),
            "Status": {"State": "NEW"},
            "Timeline": {"Created": time.time()},
            "FailureRetentionPeriodInDays": 31,
            "SuccessRetentionPeriodInDays": 31,
            **_shown(given),
        }
        ending = {"State": "READY"}
        if reason := self._failure(canary):
            ending = {"State": "ERROR", "StateReasonCode": "CREATE_FAILED", "StateReason": reason}
        self._begin(canary, ("NEW",), "CREATING", lambda: canary.update(Status=ending))
        return canary

    def _update(self, canary: Canary, given: dict[str, Any]) -> None:
        status = {"State": canary["Status"]["State"]}
        ending = {**_shown(given), "Status": status}
        if reason := self._failure(canary | ending):
            ending = {"Status": status | {"StateReasonCode": "ROLLBACK_COMPLETE", "StateReason": reason}}
        self._begin(canary, ("READY", "RUNNING", "STOPPED"), "UPDATING", lambda: canary.update(ending))

    def _begin(self, canary: Canary, allowed: tuple[str, ...], state: str, finish: Callable[[], object]) -> None:
        if (now := canary["Status"]["State"]) not in allowed:
            raise _Refused(409, "ConflictException", f"Canary is in a state that can't be modified: {now}")
        canary["Status"]["State"] = state
        self._under_way[canary["Name"]] = (time.monotonic() + _TRANSITION, finish)

    def _failure(self, canary: Canary) -> str:
        """Lag and a missing permission read the same, as they do on AWS."""
        faults, name, role = self._faults(), canary["Name"], _iam.find_role(canary["ExecutionRoleArn"])
        if name in faults.canary_errors:
            return faults.canary_errors[name]
        lags = time.monotonic() - self.iam_written_at < faults.iam_lag and name in (faults.lagging_canaries or [name])
        in_vpc = bool(canary.get("VpcConfig"))
        if not (role and _iam.trusts_lambda(role)) or (lags and not in_vpc):
            return "The role defined for the function cannot be assumed by Lambda."
        for action in _VPC_ACTIONS if in_vpc else ():
            if lags or _iam.decision(role, f"ec2:{action}") != "allowed":
                return f"The provided execution role does not have permissions to call {action} on EC2"
        return ""

    def catch_up(self) -> None:
        """Let the time since the last request pass."""
        for name, (due, finish) in list(self._under_way.items()):
            if due <= time.monotonic():
                del self._under_way[name]
                finish()
        if self._canaries or self._interfaces:
            self._keep_interfaces()

    def _keep_interfaces(self) -> None:
        ec2, now = ec2_backends[DEFAULT_ACCOUNT_ID][REGION], time.monotonic()
        for canary in self._canaries.values():
            network = canary.get("VpcConfig", {}) if canary["Status"]["State"] not in ("ERROR", "CREATING") else {}
            for subnet in network.get("SubnetIds", []):
                key = (subnet, frozenset(network["SecurityGroupIds"]))
                if key in self._interfaces:
                    self._interfaces[key] = (self._interfaces[key][0], now)
                    continue
                description = f"AWS Lambda VPC ENI-cwsyn-{canary['Name']}-{canary['Id']}"
                made: Any = ec2.create_network_interface(subnet, "", None, sorted(key[1]), description)
                made.interface_type = "lambda"
                self._interfaces[key] = (made.id, now)
        for key, (interface, used_at) in list(self._interfaces.items()):
            if used_at < now and now - used_at > self._faults().interface_linger:
                ec2.delete_network_interface(interface)
                del self._interfaces[key]


def _shown(given: dict[str, Any]) -> dict[str, Any]:
    """AWS gives back neither the script nor its variables."""
    shown = dict(given)
    if "Code" in shown:
        shown["Code"] = {"Handler": shown["Code"].get("Handler")}
    if "RunConfig" in shown:
        shown["RunConfig"] = {
            name: value for name, value in shown["RunConfig"].items() if name != "EnvironmentVariables"
        }
    return shown
