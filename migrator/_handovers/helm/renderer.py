"""Renders an Application here as Argo CD's repo server would, so that a dry run can see what it would apply."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from migrator._files import normalised
from migrator._handovers.helm.diff import Comparison
from migrator._owners.argocd.api import Application, plain_url
from migrator._owners.helm.chart import Rendering
from migrator._owners.helm.cli import Helm
from migrator._system import go_yaml
from migrator._system.git_remote import Remote, WorkTree, without_credentials
from migrator._system.kubernetes import Kubernetes
from migrator._system.kubernetes_objects import Object, value_at
from migrator.sdk import BlockedError, Run

_LIVE_DATA = re.compile(rb"\{\{[^}]*(\blookup\b|\bnow\b|\.Release\.(Revision|IsUpgrade|IsInstall))")


class NotAChart(Exception):
    """Only Argo CD can render it."""


class Renderer:
    def __init__(self, run: Run, cluster: Kubernetes, access: Mapping[str, Mapping[str, str]]) -> None:
        """`access` has what is needed to read a chart repository, by its plain URL."""
        self._run = run
        self._cluster = cluster
        self._access = access
        self._helm = Helm(run.processes)
        self._work_tree: WorkTree | None = None
        self._rendered: dict[tuple[str, int], Rendering] = {}
        self._private = run.shared("repositories that need a login", set[str])

    def compare(self, application: Application) -> Comparison:
        first, second = self.twice(application)
        live = {ref: found for ref in (*first.objects, *first.hooks) if (found := self._cluster.read(ref))}
        return Comparison(first, second, live)

    def twice(self, application: Application) -> tuple[Rendering, Rendering]:
        """What differs between the two is generated."""
        return self.render(application), self.render(application, attempt=1)

    def render(self, application: Application, attempt: int = 0, is_secret: bool = False) -> Rendering:
        key = (json.dumps([application.name, application.sources, application.destination]), attempt)
        if key not in self._rendered:
            namespace, found = application.destination["namespace"], Rendering()
            for source in self._renderable(application):
                flags = list(self._flags(application, source))
                text = self._helm.template(self._chart(source), application.release_name(source), flags, is_secret)
                found.add(text, namespace, self._cluster)
            self._rendered[key] = found
        return self._rendered[key]

    def uses_live_data(self, application: Application) -> bool:
        """Whether a template asks for what Argo CD answers otherwise: the cluster, the clock or the revision."""
        files = (path for source in self._renderable(application) for path in self._chart(source).rglob("*"))
        return any(_LIVE_DATA.search(path.read_bytes()) for path in files if path.is_file())

    def _renderable(self, application: Application) -> list[Object]:
        return [each for each in application.sources if each.get("chart") or each.get("path") or not each.get("ref")]

    def _chart(self, source: Object) -> Path:
        url, chart = source.get("repoURL", ""), source.get("chart")
        if url.startswith("oci://") and not chart:
            url, _, chart = url.rstrip("/").rpartition("/")
        if not chart:
            return self._in_git(source)
        url, version = url if "://" in url else f"oci://{url}", source.get("targetRevision") or "*"
        return self._run.shared((Helm, url, chart, version), lambda: self._pull(url, chart, version))

    def _pull(self, url: str, chart: str, version: str) -> Path:
        """With no login first, to learn whether Argo CD needs one. The state's comes last: it may have expired."""
        access = self._access.get(plain_url(url), {})
        files = {name: value for name, value in access.items() if name.endswith("File")}
        is_registry, has_login = url.startswith("oci://"), "username" in access
        try:
            return self._helm.pull(url, chart, version, files, anonymous=True)
        except BlockedError:
            if not (is_registry or has_login):
                raise
        self._private.add(plain_url(url))
        if is_registry and has_login:
            with suppress(BlockedError):
                return self._helm.pull(url, chart, version, files)
        return self._helm.pull(url, chart, version, access)

    def signed_in_to(self, application: Application) -> list[str]:
        """The repositories that need a login. For a chart repository, that is known once it has been rendered."""
        return [
            url
            for each in application.sources
            if plain_url(url := each["repoURL"]) in self._private
            or (not each.get("chart") and self.remote(url).needs_login())
        ]

    def work_tree(self, folder: Path) -> WorkTree | None:
        """From now on, its remote is fetched with its credentials."""
        around = partial(WorkTree.around, self._run.processes, folder)
        self._work_tree = self._run.shared((WorkTree, folder), around)
        return self._work_tree

    def remote(self, url: str) -> Remote:
        return Remote(self._run.processes, url, self._work_tree or self.work_tree(self._run.folder))

    def clone(self, source: Object) -> Path:
        url, revision = source.get("repoURL", ""), source.get("targetRevision") or "HEAD"
        return self._run.shared((Remote, url, revision), lambda: self.remote(url).check_out(revision))

    def _in_git(self, source: Object) -> Path:
        folder = normalised(self.clone(source) / source.get("path", "").lstrip("/"))
        if not folder.is_dir():
            raise BlockedError(f"{source['repoURL']} has no folder {source['path']}", "Push it first.")
        if not (folder / "Chart.yaml").is_file() or source.get("plugin"):
            raise NotAChart
        files = (folder / name for name in ("Chart.yaml", "requirements.yaml") if (folder / name).is_file())
        documents = (go_yaml.load_all(each.read_bytes(), f"{source['path']}/{each.name}") for each in files)
        needed = [one for each in documents for one in value_at(each, (0, "dependencies")) or []]
        present = [each.name for each in folder.glob("charts/*")]
        if not all(any(re.fullmatch(rf"{re.escape(e['name'])}(-v?\d.*)?", name) for name in present) for e in needed):
            urls = [each.get("repository") or "" for each in needed]
            if any(folder.glob("*.lock")) and (plain := [each for each in urls if each.startswith("http://")]):
                raise BlockedError(
                    f"Argo CD fetches no locked dependency over plain HTTP, and the chart {source['path']} has one",
                    "Commit and push the chart's `charts` folder, as `helm dependency build` fills it.",
                    details=[*map(without_credentials, plain)],
                )
            self._helm.fetch_dependencies(folder, urls)
        return folder

    def _flags(self, application: Application, source: Object) -> Iterator[str]:
        helm = source.get("helm") or {}
        if "$ARGOCD_" in json.dumps([helm.get("parameters"), helm.get("valueFiles")]):
            raise NotAChart
        yield f"--namespace={helm.get('namespace') or application.destination['namespace']}"
        yield f"--kube-version={helm.get('kubeVersion') or self._cluster.version}"
        versions = {"/".join(filter(None, key[:end])) for key in self._cluster.kinds for end in (2, 3)}
        yield from (f"--api-versions={each}" for each in helm.get("apiVersions") or sorted(versions))
        if not helm.get("skipCrds"):
            yield "--include-crds"
        for name in helm.get("valueFiles") or []:
            if (file := self._file(application, source, name)).is_file():
                yield f"--values={file}"
            elif not helm.get("ignoreMissingValueFiles"):
                raise BlockedError(f"the sources of {application.name} have no file {name}", "Push it first.")
        if values := go_yaml.dump(helm["valuesObject"]) if helm.get("valuesObject") else helm.get("values"):
            yield f"--values={self._run.processes.private_file('values.yaml', values.encode())}"
        for each in helm.get("parameters") or []:
            value = each.get("value", "")
            value = value if value.startswith("{") and value.endswith("}") else re.sub(r"(?<!\\),", r"\\,", value)
            yield f"--set{'-string' if each.get('forceString') else ''}={each.get('name')}={value}"
        for each in helm.get("fileParameters") or []:
            yield f"--set-file={each['name']}={self._file(application, source, each['path'])}"

    def _file(self, application: Application, source: Object, name: str) -> Path:
        if "://" in name or "*" in name:
            raise NotAChart
        reference, _, rest = name.partition("/")
        for each in application.sources:
            if f"${each.get('ref')}" == reference:
                return self.clone(each) / rest
        top = self.clone(source) if name.startswith("/") and not source.get("chart") else self._chart(source)
        return top / name.lstrip("/")
