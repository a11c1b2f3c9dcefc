"""Helm releases of Terraform's: those that Argo CD holds too, and those that could move to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from migrator._audit.cases import Case, HandOverRelease, case
from migrator._audit.claims import ARGOCD, Claims, HeldRelease, OwnerId
from migrator._audit.live import noting_unread
from migrator._errors import MigratorError
from migrator._handovers.helm.base import open_cluster
from migrator._handovers.helm.survey import is_argocd, require_recorded
from migrator._owners.argocd.api import IN_CLUSTER, Application, NotInstalled, tracker_of
from migrator._owners.argocd.owner import ArgocdOwner
from migrator._owners.helm.owner import HelmOwner
from migrator._owners.terraform.inputs import TerraformRoot
from migrator._owners.terraform.root import open_root
from migrator._report.audit import AuditedSource
from migrator._system.kubernetes import Kubernetes, UnusableSettings
from migrator.sdk import Run

_USUAL_NAMESPACE = "argocd"


@dataclass(frozen=True)
class SeenRelease:
    held: HeldRelease
    chart: str
    # Each that is for it, or tracks one of its objects, with Argo CD's namespace.
    applications: list[tuple[str, Application]]
    # The namespace of an Argo CD that could take it.
    could_move_to: str


@dataclass
class Clusters:
    releases: list[SeenRelease] = field(default_factory=list)
    sources: list[AuditedSource] = field(default_factory=list)


def read_clusters(run: Run, claims: Claims, namespaces: Sequence[str]) -> Clusters:
    found, by_state = Clusters(), dict[OwnerId, list[HeldRelease]]()
    for each in claims.releases:
        by_state.setdefault(each.claim.owner, []).append(each)
    for owner, held in by_state.items() or ([(None, [])] if namespaces else []):
        subject = f"for the releases of {owner.label}" if owner else ", ".join(namespaces)
        with noting_unread(found.sources, ARGOCD, subject, _remedy):
            root = open_root(run, TerraformRoot(dir=owner.path, workspace=owner.name)) if owner else None
            cluster = open_cluster(run, root)
            applications = {
                name: _applications(run, cluster, name, bool(namespaces)) for name in namespaces or [_USUAL_NAMESPACE]
            }
            installed = {name: some for name, some in applications.items() if some is not None}
            found.sources += [AuditedSource(ARGOCD, f"{n} at {cluster.host}", len(e)) for n, e in installed.items()]
            for each in held:
                with noting_unread(found.sources, "Helm", str(each.claim), _remedy):
                    found.releases.append(_seen(run, cluster, each, installed))
    found.sources = list(dict.fromkeys(found.sources))
    return found


def _remedy(error: MigratorError) -> str:
    if isinstance(error, NotInstalled):
        return "Install it first, or give `--argocd` its namespace."
    if isinstance(error, UnusableSettings):
        return "Point KUBE_CONFIG_PATH and KUBE_CTX at its cluster."
    return error.remedy


def _applications(run: Run, cluster: Kubernetes, namespace: str, is_named: bool) -> list[Application] | None:
    argocd = ArgocdOwner(kubernetes=cluster, namespace=namespace)
    return run.shared((ArgocdOwner, cluster.host, namespace), lambda: argocd.applications(run, required=is_named))


def _seen(run: Run, cluster: Kubernetes, held: HeldRelease, installed: dict[str, list[Application]]) -> SeenRelease:
    record = require_recorded(cluster, held.installation)
    refs = {ref for ref in HelmOwner.of(cluster, record).objects(run) if not ref.is_crd}

    def holds(application: Application) -> bool:
        shared = sorted(refs & application.resources.keys())
        if application.server == IN_CLUSTER:
            return bool(shared) or application.is_for(record.namespace, record.name)
        # Its destination may be this cluster under another name.
        return any((live := cluster.read(ref)) and tracker_of(live) == application.name for ref in shared[:1])

    applications = [(namespace, each) for namespace, some in installed.items() for each in some if holds(each)]
    may_move = record.status == "deployed" and not is_argocd(record, cluster)
    return SeenRelease(
        held, f"{record.chart} {record.version}", applications, next(iter(installed), "") if may_move else ""
    )


def release_cases(clusters: Clusters) -> Iterator[Case]:
    for seen in clusters.releases:
        claim = seen.held.claim
        subject, evidence = f"Helm release {claim.id}", f"{claim} has installed {seen.chart}"
        for namespace, each in seen.applications:
            is_active = bool(each.phase) or each.automation is not None
            when = "by itself" if each.automation is not None else "at its next sync"
            remediation = HandOverRelease(claim, namespace, each.name) if seen.could_move_to else None
            yield case(
                "release",
                "conflict" if is_active else "warning",
                subject,
                "Terraform and Argo CD both own it."
                if is_active
                else "An Application is for it, and has never synced.",
                identity=[claim, each.name],
                owners=[claim.owner, f"{ARGOCD} {each.name}"],
                evidence=[evidence, f"the Application {each.name} has its objects, and is {each.sync_status}"],
                next_runs=[
                    f"{claim.owner} puts its own values back at its next upgrade, and a destroy deletes the workload.",
                    f"{ARGOCD} applies its own values {when}, and runs the chart's install hooks.",
                ],
                remedy="Hand the release over to Argo CD." if remediation else "Take it out of one of the two.",
                remediation=remediation,
            )
        if seen.could_move_to and not seen.applications:
            yield case(
                "movable",
                "note",
                subject,
                "Terraform installs it, in a cluster that has Argo CD.",
                identity=[claim],
                owners=[claim.owner],
                evidence=[evidence],
                next_runs=[f"{claim.owner} upgrades it whenever its values change."],
                remedy="If it is an application and not part of the platform, hand it over to Argo CD.",
                remediation=HandOverRelease(claim, seen.could_move_to),
            )
