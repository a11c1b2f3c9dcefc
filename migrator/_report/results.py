"""The results that can render themselves. The renderers know only their data."""

from dataclasses import asdict, dataclass

from migrator._report import audit_rendering, markdown
from migrator._report.audit import AUDIT_FORMAT_VERSION, AuditData
from migrator._report.model import ReportData, versioned_json


@dataclass
class Report(ReportData):
    """The result of `run`, `plan`, `prepare`, `tidy` or `rollback`."""

    def to_json(self) -> str:
        return versioned_json(asdict(self))

    def to_markdown(self) -> str:
        return markdown.to_markdown(self)


@dataclass(frozen=True)
class Audit(AuditData):
    def to_json(self) -> str:
        head = {"kind": "audit", "status": self.status, "exit_code": self.exit_code}
        return versioned_json(head | asdict(self), AUDIT_FORMAT_VERSION)

    def to_markdown(self) -> str:
        return audit_rendering.to_markdown(self)
