"""The report as a pull request's comment."""

import hashlib
import json

from migrator._report.abridging import within
from migrator._report.model import Report


def marker(report: Report) -> str:
    """A comment's first line, by which it is found again. It is a hash, since a name could end it early."""
    identity = json.dumps([report.playbook, report.environment or ""]).encode()
    return f"<!-- migrator:{hashlib.sha256(identity).hexdigest()[:24]} -->"


def comment_body(report: Report, limit: int) -> str:
    first_line = marker(report) + "\n"
    # Code is not escaped, so a marker in a tool's output is spoilt here. Its length stays the same.
    return first_line + within(report, limit - len(first_line)).replace("<!-- migrator:", "<!-- migrator ")
