"""What an audit found, as data."""

from dataclasses import dataclass, field
from typing import Literal

from migrator._errors import BlockedError, StepFailed
from migrator._words import count

AUDIT_FORMAT_VERSION = 1
Severity = Literal["conflict", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("conflict", "warning", "note")


@dataclass(frozen=True)
class Finding:
    # The same from one audit to the next, until its owners or its attributes change.
    id: str
    kind: str
    severity: Severity
    subject: str
    summary: str
    owners: list[str]
    evidence: list[str]
    # What the next run of each tool would do.
    next_runs: list[str]
    remedy: str
    # Whether `new` can write a playbook for it.
    has_cure: bool = False
    # The reason for which it is accepted.
    accepted: str = ""


@dataclass(frozen=True)
class AuditedSource:
    """A state, a config, or AWS itself."""

    tool: str
    name: str
    resources: int = 0
    # Why it was not checked, and what to do.
    problem: str = ""
    remedy: str = ""


@dataclass(frozen=True)
class AuditData:
    sources: list[AuditedSource]
    findings: list[Finding]
    warnings: list[str] = field(default_factory=list)
    # What was named on the command line, which tells this audit's comment from another's.
    scope: str = ""

    @property
    def open_findings(self) -> list[Finding]:
        return [each for each in self.findings if not each.accepted]

    @property
    def unchecked(self) -> list[AuditedSource]:
        return [each for each in self.sources if each.problem]

    @property
    def status(self) -> Literal["conflicts", "incomplete", "clean"]:
        if any(each.severity == "conflict" for each in self.open_findings):
            return "conflicts"
        return "incomplete" if self.unchecked else "clean"

    @property
    def exit_code(self) -> int:
        return {"conflicts": BlockedError.exit_code, "incomplete": StepFailed.exit_code, "clean": 0}[self.status]

    @property
    def verdict(self) -> str:
        tally = {name: sum(each.severity == name for each in self.open_findings) for name in SEVERITIES}
        found = [count(number, name) for name, number in tally.items() if number]
        if not tally["conflict"]:
            found.insert(0, "no conflict in what was read" if self.unchecked else "no conflict")
        others = {"accepted": len(self.findings) - len(self.open_findings), "NOT CHECKED": len(self.unchecked)}
        return ", ".join([*found, *(f"{number} {what}" for what, number in others.items() if number)])


@dataclass(frozen=True)
class Draft:
    """A playbook that `new` has written."""

    path: str
    text: str
    # Why it is as it is, such as the choice of a method.
    reasons: list[str]
