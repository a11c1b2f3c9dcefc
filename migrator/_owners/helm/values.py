"""A release's values, and the paths by which `--set` names them."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from migrator._system import go_yaml
from migrator._system.kubernetes_objects import Field, Object, value_at

# It is valid base64 too, for charts that take a value as it is for a Secret's `data`.
PLACEHOLDER = "keptInTheCluster"


def parse_values(text: str | bytes | None, name: str = "") -> Any:
    return (go_yaml.load_all(text or "", name) or [{}])[0]


def parse_path(text: str) -> Field:
    """Such as `ingress.annotations.a\\.b` or `hosts[0]`."""
    parts = re.findall(r"\[(\d+)\]|((?:\\.|[^.\[\\])+)", text)
    return tuple(int(index) if index else re.sub(r"\\(.)", r"\1", key) for index, key in parts)


def with_placeholders(values: Object, hidden: Iterable[Field]) -> Object:
    return replaced(values, {path: PLACEHOLDER if isinstance(value_at(values, path), str) else 0 for path in hidden})


def replaced(values: Object, others: Mapping[Field, Any]) -> Object:
    copy: Object = json.loads(json.dumps(values))
    for path, other in others.items():
        value_at(copy, path[:-1])[path[-1]] = other
    return copy
