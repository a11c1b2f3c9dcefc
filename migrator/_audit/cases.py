"""A finding, with what `new` needs to write its cure."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from migrator._audit.claims import Claim, Holder, ManagedService
from migrator._report.audit import Finding, Severity


@dataclass(frozen=True)
class HandOverService:
    service: ManagedService


@dataclass(frozen=True)
class HandOverGroup:
    group: Claim
    root: Holder
    # Where Terraform has it already.
    address: str = ""


@dataclass(frozen=True)
class Forget:
    claim: Claim
    keeper: Claim | None = None


@dataclass(frozen=True)
class RepairCanary:
    canary: Claim


@dataclass(frozen=True)
class HandOverRelease:
    claim: Claim
    argocd_namespace: str
    # The name of the Application that it has already.
    application: str = ""


Cure = HandOverService | HandOverRelease | HandOverGroup | Forget | RepairCanary


@dataclass(frozen=True)
class Case:
    finding: Finding
    cure: Cure | None = None


def case(
    kind: str,
    severity: Severity,
    subject: str,
    summary: str,
    *,
    identity: Iterable[object],
    owners: Iterable[object],
    evidence: Sequence[str],
    next_runs: Sequence[str],
    remedy: str,
    cure: Cure | None = None,
) -> Case:
    """`identity` is what makes it this finding. It must leave out what changes with every deploy."""
    digest = hashlib.sha256(json.dumps([kind, severity, *sorted(map(str, identity))]).encode()).hexdigest()[:8]
    names = list(dict.fromkeys(map(str, owners)))
    finding = Finding(
        f"{kind}-{digest}", kind, severity, subject, summary, names, [*evidence], [*next_runs], remedy, cure is not None
    )
    return Case(finding, cure)
