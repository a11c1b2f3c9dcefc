"""The report as a pull request's comment."""

import hashlib
import json

from migrator._report.audit import AuditData
from migrator._report.model import ReportData
from migrator._report.size_limit import fitted


def marker(report: ReportData | AuditData) -> str:
    """A comment's first line, by which it is found again. It is a hash, since a name could end it early."""
    names = [report.scope] if isinstance(report, AuditData) else [report.playbook, report.environment or ""]
    identity = json.dumps(names).encode()
    return f"<!-- migrator:{hashlib.sha256(identity).hexdigest()[:24]} -->"


def comment_body(report: ReportData | AuditData, limit: int) -> str:
    first_line = marker(report) + "\n"
    # Code is not escaped, so a marker in a tool's output is spoilt here. Its length stays the same.
    return first_line + fitted(report, limit - len(first_line)).replace("<!-- migrator:", "<!-- migrator ")
