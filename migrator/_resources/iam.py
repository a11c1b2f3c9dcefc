"""Asks IAM what a role may do. Nothing here proves that a change has reached the services that use it."""

from collections.abc import Sequence
from dataclasses import dataclass

from migrator._secrets import strings_in
from migrator._system.aws import Aws, plain_errors


@dataclass(frozen=True)
class Role:
    arn: str
    principals: set[str]


@dataclass(frozen=True)
class Denial:
    action: str
    cause: str
    # The simulator lacks the context for conditions, and misjudges an organisation's policies that have any.
    is_certain: bool


class Iam:
    def __init__(self, aws: Aws, region: str | None) -> None:
        self._client = aws.client("iam", region)

    def role(self, name_or_arn: str) -> Role | None:
        with plain_errors():
            try:
                found = self._client.get_role(RoleName=name_or_arn.rpartition("/")[2])["Role"]
            except self._client.exceptions.NoSuchEntityException:
                return None
        statements = found["AssumeRolePolicyDocument"].get("Statement", [])
        allowing = [
            each
            for each in (statements if isinstance(statements, list) else [statements])
            if each.get("Effect") == "Allow"
        ]
        return Role(found["Arn"], set(strings_in([each.get("Principal") for each in allowing])))

    def denials(self, role: Role, actions: Sequence[str], resources: Sequence[str]) -> list[Denial]:
        named = {"ResourceArns": list(resources)} if resources else {}
        with plain_errors():
            pages = self._client.get_paginator("simulate_principal_policy").paginate(
                PolicySourceArn=role.arn, ActionNames=list(actions), **named
            )
            results = [result for page in pages for result in page["EvaluationResults"]]
        denials = []
        for result in results:
            cause = "a policy denies it" if result["EvalDecision"] == "explicitDeny" else "no policy allows it"
            if result.get("PermissionsBoundaryDecisionDetail", {}).get("AllowedByPermissionsBoundary") is False:
                cause = "the role's permissions boundary leaves it out"
            by_organisation = result.get("OrganizationsDecisionDetail", {}).get("AllowedByOrganizations") is False
            is_certain = not (by_organisation or result.get("MissingContextValues"))
            if result["EvalDecision"] != "allowed":
                denials.append(Denial(result["EvalActionName"], cause, is_certain))
        return denials
