"""The report as a pull request's comment."""

import hashlib
import json

from migrator._report.audit import Audit
from migrator._report.audit_rendering import markdown_within
from migrator._report.model import Report
from migrator._report.size_limit import within


def marker(report: Report | Audit) -> str:
    """A comment's first line, by which it is found again. It is a hash, since a name could end it early."""
    names = [report.scope] if isinstance(report, Audit) else [report.playbook, report.environment or ""]
    identity = json.dumps(names).encode()
    return f"<!-- migrator:{hashlib.sha256(identity).hexdigest()[:24]} -->"


def fitted(report: Report | Audit, limit: int) -> str:
    return markdown_within(report, limit) if isinstance(report, Audit) else within(report, limit)


def comment_body(report: Report | Audit, limit: int) -> str:
    first_line = marker(report) + "\n"
    # Code is not escaped, so a marker in a tool's output is spoilt here. Its length stays the same.
    return first_line + fitted(report, limit - len(first_line)).replace("<!-- migrator:", "<!-- migrator ")
