"""The little that an audit asks AWS, in as few calls as AWS allows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from migrator._audit.claims import Claims, ManagedService
from migrator._errors import MigratorError
from migrator._report.audit import AuditedSource
from migrator._resources.ecs import Ecs, Service, ServiceId, revision_name
from migrator._resources.synthetics import Canary, Synthetics
from migrator._system.aws import Aws


@dataclass
class Live:
    account: str = ""
    region: str = ""
    services: dict[ServiceId, Service] = field(default_factory=dict)
    # Each as its region and `cluster/service`.
    autoscaled: set[tuple[str, str]] = field(default_factory=set)
    # Those whose revision a state has taken over by a refresh.
    registered_by_others: set[ServiceId] = field(default_factory=set)
    canaries: dict[tuple[str, str], Canary] = field(default_factory=dict)
    unchecked: list[AuditedSource] = field(default_factory=list)

    def placed(self, service: ServiceId) -> ServiceId:
        """An ecspresso config is for whatever account, and by default region, it is run in."""
        return replace(service, region=service.region or self.region, account=service.account or self.account)


def read_live(aws: Aws, claims: Claims) -> Live:
    live = Live()

    def attempt(what: str, read: Callable[[], None]) -> None:
        try:
            read()
        except MigratorError as error:
            live.unchecked.append(AuditedSource("AWS", what, problem=error.message, remedy=error.remedy))

    held = [each.claim for each in claims.managed] + [each.claim for each in claims.canaries]

    def identify() -> None:
        live.region = aws.default_region or ""
        live.account = aws.account(live.region or next((each.region for each in held), None))

    if held:
        attempt("services and canaries", identify)
    if not live.account:
        return live
    for account in sorted({each.account for each in held} - {live.account, ""}):
        problem = f"the credentials are for account {live.account}"
        remedy = "Audit that account's states apart, with --terraform and --pulumi, and its own credentials."
        live.unchecked.append(AuditedSource("AWS", f"services and canaries of account {account}", 0, problem, remedy))
    services = [each.id for each in claims.managed if each.id.account == live.account]
    for region in _distinct(each.region for each in services):
        ids = list(dict.fromkeys(each for each in services if each.region == region))
        attempt(f"ECS in {region}", partial(_read_services, Ecs(aws), region, ids, live))
    for each in claims.managed:
        if set(each.tracking) - set(each.sparing) and not each.has_followed and each.id in live.services:
            attempt(f"the revisions of {each.id}", partial(_read_revisions, Ecs(aws), each, live))
    canaries = [each.claim for each in claims.canaries if each.claim.account in ("", live.account)]
    for region in _distinct(each.region or live.region for each in canaries):
        attempt(f"Synthetics in {region}", partial(_read_canaries, aws, region, live))
    return live


def _distinct(regions: Iterable[str | None]) -> list[str]:
    return sorted({each or "" for each in regions})


def _read_services(ecs: Ecs, region: str, ids: list[ServiceId], live: Live) -> None:
    live.services |= ecs.existing(ids)
    live.autoscaled |= {(region, name) for name in ecs.autoscaled(region)}


def _read_revisions(ecs: Ecs, held: ManagedService, live: Live) -> None:
    """Terraform deregisters a revision when it registers the next, and a deploy does not."""
    running = live.services[held.id]
    if revision_name(running.task_definition) == held.managed.revision and ecs.is_previous_revision_active(running):
        live.registered_by_others.add(held.id)


def _read_canaries(aws: Aws, region: str, live: Live) -> None:
    live.canaries |= {(region, name): each for name, each in Synthetics(aws, region or None).canaries().items()}
