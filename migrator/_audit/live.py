"""The little that an audit asks AWS, in as few calls as AWS allows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter

from migrator._audit.claims import Claims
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


@contextmanager
def noting_unread(
    sources: list[AuditedSource], tool: str, name: str, remedy: Callable[[MigratorError], str] = attrgetter("remedy")
) -> Iterator[None]:
    try:
        yield
    except MigratorError as error:
        sources.append(AuditedSource(tool, name, problem=error.message, remedy=remedy(error)))


def read_live(aws: Aws, claims: Claims) -> Live:
    live, ecs = Live(), Ecs(aws)
    reading = partial(noting_unread, live.unchecked, "AWS")
    if held := [each.claim for each in claims.managed] + [each.claim for each in claims.canaries]:
        with reading("services and canaries"):
            live.region = aws.default_region or ""
            live.account = aws.account(live.region or held[0].region)
    if not live.account:
        return live
    for account in sorted({each.account for each in held} - {live.account, ""}):
        problem = f"the credentials are for account {live.account}"
        remedy = "Audit that account's states apart, with --terraform and --pulumi, and its own credentials."
        live.unchecked.append(AuditedSource("AWS", f"services and canaries of account {account}", 0, problem, remedy))
    services = [each.id for each in claims.managed if each.id.account == live.account]
    for region in sorted({each.region or "" for each in services}):
        with reading(f"ECS in {region}"):
            live.services |= ecs.existing(list(dict.fromkeys(each for each in services if each.region == region)))
            live.autoscaled |= {(region, name) for name in ecs.autoscaled(region)}
    for each in claims.managed:
        if set(each.tracking) - set(each.sparing) and not each.has_followed and (running := live.services.get(each.id)):
            with reading(f"the revisions of {each.id}"):
                # Terraform deregisters a revision when it registers the next, and a deploy does not.
                is_in_state = revision_name(running.task_definition) == each.managed.revision
                if is_in_state and ecs.is_previous_revision_active(running):
                    live.registered_by_others.add(each.id)
    canaries = [each.claim for each in claims.canaries if each.claim.account in ("", live.account)]
    for region in sorted({each.region or live.region for each in canaries}):
        with reading(f"Synthetics in {region}"):
            live.canaries |= {(region, name): each for name, each in Synthetics(aws, region or None).canaries().items()}
    return live
