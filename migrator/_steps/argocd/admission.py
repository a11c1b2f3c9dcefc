"""Whether Argo CD would take an Application at all."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from migrator._errors import BlockedError
from migrator._steps.helm.base import Release
from migrator._tools.argocd import IN_CLUSTER, RESPECT_IGNORED, Application, ArgoCd, plain_url
from migrator._tools.kubernetes import Kubernetes
from migrator._tools.objects import Object, Ref


def require_admitted(argocd: ArgoCd, cluster: Kubernetes, application: Application, refs: Iterable[Ref]) -> None:
    name, server = application.spec["project"], application.server
    if (namespace := application.data["metadata"].get("namespace", argocd.namespace)) != argocd.namespace:
        raise BlockedError(
            f"the Application {application.name} is for the namespace {namespace}, not for {argocd.namespace}",
            "Correct the manifest, or `argocd_namespace`.",
        )
    if not (project := argocd.project(name)):
        raise BlockedError(f"Argo CD has no project {name}", "Create it first, or name another.")
    if server == IN_CLUSTER and argocd.cluster.identity != cluster.identity:
        raise BlockedError(
            f"the Application {application.name} is for Argo CD's own cluster, and the release is in another",
            "Give `destination` the URL by which Argo CD knows that one.",
        )
    known = None if server == IN_CLUSTER else argocd.known("cluster", "server" if "://" in server else "name")
    if known is not None and server not in (each.rstrip("/") for each in known):
        raise BlockedError(f"Argo CD knows no cluster {server}", "Add it with `argocd cluster add`, or correct it.")
    if refused := list(forbidden(project["spec"], application, refs)):
        raise BlockedError(
            f"the project {name} does not allow all of {application.name}",
            "Widen it, or name another.",
            details=refused,
        )


def forbidden(project: Object, application: Application, refs: Iterable[Ref]) -> Iterator[str]:
    """What is plainly not allowed. Rules that deny, and those of global projects, are left to Argo CD."""

    def allows(rules: Iterable[Object], **wanted: str) -> bool:
        return any(
            all(
                str(rule.get(key, "")).startswith("!") or fnmatchcase(v, rule.get(key) or "")
                for key, v in wanted.items()
            )
            for rule in rules
        )

    repositories = [{"url": plain_url(each)} for each in project.get("sourceRepos") or []]
    for url in (each.get("repoURL", "") for each in application.sources):
        if not allows(repositories, url=plain_url(url)):
            yield f"the repository {url}"
    if not allows(project.get("destinations") or [], namespace=application.destination["namespace"]):
        yield f"the namespace {application.destination['namespace']}"
    for group, kind in sorted({(each.group, each.kind) for each in refs if not each.namespace}):
        if not allows(project.get("clusterResourceWhitelist") or [], group=group, kind=kind):
            yield f"the kind {kind}"


def require_same_target(live: Application | None, wanted: Application, release: Release) -> None:
    if live and not (
        live.is_for(release.namespace, release.name) and live.server == wanted.server and live.has_sources_of(wanted)
    ):
        source = live.sources[0]
        raise BlockedError(
            f"there is an Application {live.name} already, and it points elsewhere",
            f"Write {release.file} yourself, with another name. If it is for this release, put its manifest there.",
            details=[
                f"from {source.get('chart') or source.get('path')} in {source.get('repoURL')}",
                f"to the namespace {live.destination.get('namespace')} of {live.server}",
            ],
        )


def require_credentials(argocd: ArgoCd, repository: str) -> None:
    known = argocd.known("repository,repo-creds", "url")
    if known is not None and not any(plain_url(repository).startswith(plain_url(each)) for each in filter(None, known)):
        raise BlockedError(
            f"{repository} needs a login, and Argo CD has no credentials for it",
            "Give it some with `argocd repo add`. They are never copied from the state.",
        )


def require_ignored_fields_kept(application: Application) -> None:
    if application.spec.get("ignoreDifferences") and RESPECT_IGNORED not in application.options:
        raise BlockedError(
            f"{application.name} ignores differences that a sync would apply all the same",
            f"Add {RESPECT_IGNORED} to its `syncPolicy.syncOptions`.",
        )
