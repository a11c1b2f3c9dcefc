"""Statuses as JSON, and reports from JSON."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from migrator._errors import PlaybookError
from migrator._json_limits import read_bounded, require_within_limits
from migrator._report.audit import AUDIT_FORMAT_VERSION
from migrator._report.model import FORMAT_VERSION, RunStatus, versioned_json
from migrator._report.results import Audit, Report

_MAKE_ONE = "Write one with `migrate plan PLAYBOOK --report FILE.json`."


def to_json(status: RunStatus | Sequence[RunStatus]) -> str:
    return (
        status.to_json() if isinstance(status, RunStatus) else versioned_json({"runs": [e._as_dict() for e in status]})
    )


def to_matrix(runs: Sequence[RunStatus]) -> str:
    """On one line, for a job's output."""
    entries = [{"playbook": each.path, "name": each.playbook, "environment": each.environment or ""} for each in runs]
    return json.dumps({"include": entries}, separators=(",", ":"))


def read_report(path: Path) -> Report:
    if isinstance(found := read_report_or_audit(path), Audit):
        raise PlaybookError(f"{path} is an audit, and not the report of a run or a dry run", _MAKE_ONE)
    return found


def read_report_or_audit(path: Path) -> Report | Audit:
    from pydantic import TypeAdapter, ValidationError
    from pydantic_core import SchemaValidator

    try:
        content = read_bounded(path)
        require_within_limits(content, f"the report {path}", "Check that it is the right file, or split the playbook.")
        data = json.loads(content)
    except OSError as error:
        raise PlaybookError(f"cannot read the report {path}: {error.strerror}", _MAKE_ONE) from None
    except (ValueError, RecursionError) as error:
        raise PlaybookError(f"{path} is not a JSON report: {error}", _MAKE_ONE) from None
    version = data.get("format_version") if isinstance(data, dict) else None
    if not isinstance(version, int):
        raise PlaybookError(f"{path} is not a report of migrator's: it has no `format_version`", _MAKE_ONE)
    is_audit = data.get("kind") == "audit"
    if version > (AUDIT_FORMAT_VERSION if is_audit else FORMAT_VERSION):
        raise PlaybookError(f"{path} was written by a newer migrator (format {version})", "Upgrade migrator.")
    try:
        schema = TypeAdapter(Audit if is_audit else Report).core_schema
        found: Report | Audit = SchemaValidator(_failing_fast(schema)).validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        raise PlaybookError(
            f"{path} is not {'an audit' if is_audit else 'the report of a run or a dry run'}: {fault}", _MAKE_ONE
        ) from None
    return found


def _failing_fast(schema: Any) -> Any:
    """Have each list stop at its first fault. Collecting those of a long one takes gigabytes."""
    if isinstance(schema, list):
        return [*map(_failing_fast, schema)]
    if not isinstance(schema, dict):
        return schema
    copied = {key: _failing_fast(value) for key, value in schema.items()}
    return copied | {"fail_fast": True} if schema.get("type") in ("list", "tuple") else copied
