"""Reads security group rules from Terraform's resources."""

from collections.abc import Mapping
from typing import Any

from migrator._resources.rules import Rule, expand
from migrator._resources.types import RULE_TYPES


def standalone_rules(kind: str, arguments: Mapping[str, Any]) -> list[Rule]:
    return expand(arguments.get("security_group_id", ""), RULE_TYPES[kind] or arguments.get("type", ""), arguments)
