"""From claims to findings."""

from migrator._audit.cases import Case, HandOverGroup, HandOverService
from migrator._audit.claims import Claims
from migrator._audit.duplicates import duplicates
from migrator._audit.groups import broken_canaries, mixed_rules, unlisted_rules
from migrator._audit.handovers import made_again, taken_back
from migrator._audit.live import Live
from migrator._audit.releases import Clusters, release_cases
from migrator._audit.services import services
from migrator._report.audit import SEVERITIES


def find_cases(claims: Claims, live: Live, clusters: Clusters) -> list[Case]:
    """The gravest first."""
    cases = [
        *made_again(claims),
        *duplicates(claims),
        *services(claims, live),
        *mixed_rules(claims),
        *unlisted_rules(claims),
        *release_cases(clusters),
    ]
    cases += broken_canaries(
        claims, live, [each.remediation for each in cases if isinstance(each.remediation, HandOverGroup)]
    )
    undone = [each.remediation for each in cases if each.finding.kind == "undone"]
    cases += taken_back(claims, {each.claim for each in undone if isinstance(each, HandOverService)})
    distinct = {each.finding.id: each for each in cases}
    return sorted(distinct.values(), key=lambda each: SEVERITIES.index(each.finding.severity))
