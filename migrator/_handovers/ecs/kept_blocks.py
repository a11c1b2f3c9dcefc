"""Blocks for the resources that a module would destroy along with one that is switched off, written from the state."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from migrator._hcl.edits import block_lines, spaced
from migrator._hcl.values import Call, Expression, assignment_lines
from migrator._owners.terraform.editor.code_editor import NotByInputs
from migrator._owners.terraform.editor.module_outputs import is_safe_to_write
from migrator._owners.terraform.state import Instance
from migrator._resources.types import IAM_POLICY, IAM_ROLE, ROLE_ATTACHMENT, ROLE_POLICY
from migrator._secrets import Secrets

_SCALED = ("service_namespace", "scalable_dimension", "resource_id")
# By type, the arguments that a person sets. The state's other attributes are the provider's, or another resource's.
KEPT_TYPES = {
    IAM_ROLE.terraform: (
        *("name", "name_prefix", "path", "description", "max_session_duration", "permissions_boundary"),
        *("force_detach_policies", "assume_role_policy", "tags"),
    ),
    IAM_POLICY.terraform: ("name", "name_prefix", "path", "description", "policy", "tags"),
    ROLE_POLICY.terraform: ("name", "name_prefix", "role", "policy"),
    ROLE_ATTACHMENT.terraform: ("role", "policy_arn"),
    "aws_cloudwatch_log_group": (
        *("name", "name_prefix", "log_group_class", "retention_in_days", "kms_key_id", "skip_destroy"),
        *("deletion_protection_enabled", "tags"),
    ),
    "aws_appautoscaling_target": (*_SCALED, "min_capacity", "max_capacity", "tags", "suspended_state"),
    "aws_appautoscaling_policy": (
        *("name", "policy_type", *_SCALED, "step_scaling_policy_configuration"),
        *("target_tracking_scaling_policy_configuration", "predictive_scaling_policy_configuration"),
    ),
    "aws_appautoscaling_scheduled_action": (
        *("name", *_SCALED, "schedule", "start_time", "end_time", "timezone", "scalable_target_action"),
    ),
}
# An argument that names another of these: that one's type and attribute.
_REFERENCES = {
    "role": (IAM_ROLE.terraform, "name"),
    "policy_arn": (IAM_POLICY.terraform, "arn"),
    **{name: ("aws_appautoscaling_target", name) for name in _SCALED},
}
_SHARED_SECRETS = ("sts:externalid", "aws:referer", "aws:useragent")
_DEFAULTS = {"path": "/", "max_session_duration": 3600, "log_group_class": "STANDARD", "retention_in_days": 0}


def kept_block(address: str, kept: Mapping[str, Instance], shared: Mapping[str, Any], secrets: Secrets) -> list[str]:
    """`kept` has them all, by their new addresses. `shared` is what each takes from the module's call."""
    instance = kept[address]
    values = {name: instance.attributes.get(name) for name in KEPT_TYPES[instance.type]}
    values = {n: e for n, e in values.items() if _is_set(e) and e is not False and e != _DEFAULTS.get(n)}
    if unsafe := [
        name for name, each in values.items() if name in instance.sensitive or not _is_safe(name, each, secrets)
    ]:
        raise NotByInputs(f"{instance.address} needs a block of its own, and its {unsafe[0]} may be secret")
    if "name_prefix" in values:
        del values["name"]
    for name, value in values.items():
        kind, attribute = _REFERENCES.get(name, ("", ""))
        others = (at for at, e in kept.items() if e.type == kind and at != address and e.attributes[attribute] == value)
        if other := next(others, None):
            values[name] = Expression(f"{other}.{attribute}")
        elif name.endswith("policy"):
            values[name] = Call("jsonencode", [json.loads(str(value))])
    first = {name: each for name, each in shared.items() if name == "provider" or name in instance.attributes}
    paragraphs = [assignment_lines(first), *_paragraphs(values)]
    return block_lines(f'resource "{instance.type}" "{address.partition(".")[2]}"', spaced(paragraphs))


def _is_set(value: Any) -> bool:
    return value not in (None, "", [], {})


def _is_safe(name: str, value: Any, secrets: Secrets) -> bool:
    if secrets.redact(text := json.dumps(value, ensure_ascii=False)) != text:
        return False
    if not name.endswith("policy"):
        return is_safe_to_write(name, value)
    # A policy's actions only name secrets. Its conditions may hold one, such as an external id.
    statements = json.loads(value).get("Statement", [])
    conditions = [each.get("Condition", {}) for each in (statements if isinstance(statements, list) else [statements])]
    tests = [pair for each in conditions for test in each.values() for pair in test.items()]
    return all(key.lower() not in _SHARED_SECRETS and is_safe_to_write("", given) for key, given in tests)


def _is_blocks(value: Any) -> bool:
    return isinstance(value, list) and isinstance(value[0], dict)


def _paragraphs(values: Mapping[str, Any]) -> Iterator[list[str]]:
    plain = {name: each for name, each in values.items() if not isinstance(each, Call | dict) and not _is_blocks(each)}
    yield assignment_lines(plain)
    for name, value in values.items():
        if _is_blocks(value):
            for each in value:
                yield block_lines(name, spaced(_paragraphs({key: e for key, e in each.items() if _is_set(e)})))
        elif name not in plain:
            yield assignment_lines({name: value})
