"""IAM's policy simulator, which moto lacks. It knows a role's own policies, and no boundary or organisation."""

import json
from typing import Any

from moto.core.models import DEFAULT_ACCOUNT_ID
from moto.core.responses import ActionResult
from moto.iam.access_control import IAMPolicy, PermissionResult
from moto.iam.models import iam_backends


def find_role(arn: str) -> Any:
    return next((role for role in iam_backends[DEFAULT_ACCOUNT_ID]["aws"].get_roles() if role.arn == arn), None)


def trusts_lambda(role: Any) -> bool:
    return "lambda.amazonaws.com" in json.dumps(role.assume_role_policy_document)


def decision(role: Any, action: str) -> str:
    policies = [*role.policies.values(), *role.managed_policies.values()]
    results = {IAMPolicy(policy).is_action_permitted(action) for policy in policies}
    if PermissionResult.DENIED in results:
        return "explicitDeny"
    return "allowed" if PermissionResult.PERMITTED in results else "implicitDeny"


def simulate_principal_policy(response: Any) -> ActionResult:
    role = response.backend.get_role_by_arn(response._get_param("PolicySourceArn"))
    results = [
        {"EvalActionName": action, "EvalResourceName": "*", "EvalDecision": decision(role, action)}
        for action in response._get_param("ActionNames")
    ]
    return ActionResult({"EvaluationResults": results, "IsTruncated": False})
