"""The step that writes an Application for each release, or checks the one that exists."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from pydantic import Field

from migrator._engine.context import Run
from migrator._engine.observations import Blocked, Done, Edits, FileEdit, Observation
from migrator._engine.step import EditStep
from migrator._errors import BlockedError
from migrator._files import files_below
from migrator._hcl.module import is_configuration
from migrator._report.model import Change, Reach
from migrator._secrets import strings_in
from migrator._steps.argocd import admission
from migrator._steps.argocd.drafting import Drafter, Source
from migrator._steps.argocd.judging import Comparison, remaining_risks, require_no_change
from migrator._steps.argocd.manifests import manifest_of
from migrator._steps.argocd.rendering import NotAChart, Renderer
from migrator._steps.helm import values
from migrator._steps.helm.base import KubernetesName, Release, ReleasesStep
from migrator._steps.helm.held import Repository
from migrator._steps.terraform.root import Root
from migrator._tools.argocd import IN_CLUSTER, Application, plain_url
from migrator._tools.helm.records import Record, latest_record
from migrator._tools.kubernetes import Kubernetes
from migrator._tools.objects import Field as ObjectField
from migrator._tools.objects import leaves, spelt
from migrator._tools.terraform.state import Instance
from migrator._words import did_you_mean, listing

_FOR_DRIFT = (
    "The cluster has been changed since Helm installed it, or a post-renderer has shaped it. Put that into the "
    "release's values and apply it. Or set `drift: keep`, and Argo CD will leave these fields alone for good."
)
_FOR_A_MANIFEST = (
    "Correct the manifest's values or version. To leave the fields to the cluster, add that `ignoreDifferences`."
)
_VARIABLE = re.compile(r'(?ms)^variable\s+"[^"]*"\s*\{(?:[^\n]*\}\s*$|.*?^\})')


@dataclass
class _Found:
    edits: list[FileEdit] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class ArgocdWrite(ReleasesStep, EditStep):
    """Write each release's Application, without its secret values. A manifest that exists is checked, and kept.

    It renders the chart as Argo CD will, and compares that with the cluster. Fields that are generated, looked up or
    made from a secret are left to the cluster. Any other difference blocks.
    """

    uses = "argocd.write"

    project: KubernetesName = Field(default="default", description="The Argo CD project.")
    destination: str = Field(default=IN_CLUSTER, description="The URL by which Argo CD knows the releases' cluster.")
    drift: Literal["block", "keep"] = Field(
        default="block", description="What to do about fields that were changed in the cluster."
    )
    sensitive_values: list[str] = Field(default=[], description="Further values that are secret, such as `auth.*`.")
    plain_values: list[str] = Field(default=[], description="Values that only seem secret.")

    def observe(self, run: Run) -> Observation:
        found = _Found()
        records = [latest_record(self._cluster(run), each.namespace, each.name) for each in self.releases]
        paths = [path for record in records if record for path, _ in leaves(record.values)]
        for pattern in (*self.sensitive_values, *self.plain_values) if all(records) else ():
            if not any(values.is_named(path, [pattern]) for path in paths):
                return Blocked(
                    f"no release has the value {pattern}", did_you_mean(pattern, map(spelt, paths), "values")
                )
        for release, record in zip(self.releases, records, strict=True):
            if record:
                run.progress(f"rendering {record.chart} {record.version} for {release}")
                self._examine(run, release, record, found)
            else:
                manifest_of(run, release)
        if not found.edits:
            return Done("the manifests exist, and were left as they are", warnings=found.warnings)
        return Edits(found.changes, edits=found.edits, notes=found.notes, warnings=found.warnings)

    def _examine(self, run: Run, release: Release, record: Record, found: _Found) -> None:
        root, cluster, argocd = self._root(run), self._cluster(run), self._argocd(run)
        instance = root.state().instances.get(release.address)
        repository = Repository.of(instance, root.folder) if instance else Repository("", {})
        secrecy = self._secrecy(run, root, record, instance) if instance else values.Secrecy([], [], [])
        hidden = secrecy.hidden
        run._context.secrets.suspect([values.texts_of(record.values, hidden), repository.access.get("password")])
        renderer = Renderer(run, cluster, {plain_url(repository.url): repository.access})
        compare = partial(_compare, renderer, cluster)
        if (content := run._context.files.read(release._path(run))) is not None:
            application, remedy = manifest_of(run, release), _FOR_A_MANIFEST
            found.warnings += _exposed(release, content, record, hidden)
        elif instance and repository.url:
            source = self._source(run, release, record, instance, repository.url, hidden)
            draft = Drafter(source, renderer, compare).draft(self.drift == "keep")
            application, remedy = draft.application, _FOR_DRIFT
            found.edits.append(FileEdit(release._path(run), None, draft.text().encode(), draft.shown()))
            found.changes.append(Change("create", release.file, Reach.FILES))
            found.notes += [f"{release.application}: {each}" for each in draft.notes]
            found.warnings += [*draft.warnings, *_doubts(release, secrecy)]
        else:
            raise BlockedError(
                f"the state names no repository for the chart of {release} that Argo CD could read",
                f"Give the release the repository's URL. For a chart in Git, write {release.file} with that source.",
            )
        admission.require_same_target(argocd.application(release.application), application, release)
        admission.require_ignored_fields_kept(application)
        try:
            compared = compare(application)
        except NotAChart:
            admission.require_admitted(argocd, cluster, application, ())
            found.warnings.append(
                f"{application.name}: only Argo CD can render this source, so it is compared in the run alone, and its "
                "hooks are not looked at."
            )
            return
        admission.require_admitted(argocd, cluster, application, compared.first.objects)
        for url in renderer.signed_in_to(application):
            admission.require_credentials(argocd, url)
        require_no_change(application, compared, remedy)
        found.warnings += remaining_risks(application, compared, record.installed(cluster))

    def _secrecy(self, run: Run, root: Root, record: Record, instance: Instance) -> values.Secrecy:
        installed = record.installed(self._cluster(run))
        evidence = values.Evidence(
            instance,
            [*installed.objects.values(), *installed.hooks.values()],
            list(strings_in(root.state().sensitive_values())),
            run._context.shared((root, "spelt out"), lambda: "\n".join(_spelt_out(root))),
            self.sensitive_values,
            self.plain_values,
        )
        return values.secrecy(record.values, evidence)

    def _source(
        self, run: Run, release: Release, record: Record, instance: Instance, repository: str, hidden: list[ObjectField]
    ) -> Source:
        cluster = self._cluster(run)
        return Source(
            record,
            record.installed(cluster),
            repository,
            hidden,
            values.integer_paths(record.values, instance),
            is_post_rendered=bool(instance.attributes.get("postrender")),
            skips_crds=bool(instance.attributes.get("skip_crds")),
            autoscaled=_autoscaled(cluster, release.namespace),
            metadata={"name": release.application, "namespace": self.argocd_namespace},
            project=self.project,
            server=self.destination,
        )


def _compare(renderer: Renderer, cluster: Kubernetes, application: Application) -> Comparison:
    first, second = renderer.twice(application)
    return Comparison(
        first, second, {ref: live for ref in (*first.objects, *first.hooks) if (live := cluster.read(ref))}
    )


def _autoscaled(cluster: Kubernetes, namespace: str) -> set[tuple[str, str]]:
    with suppress(BlockedError):
        scalers = cluster.items(f"/apis/autoscaling/v1/namespaces/{namespace}/horizontalpodautoscalers")
        return {(each["kind"], each["name"]) for each in (scaler["spec"]["scaleTargetRef"] for scaler in scalers)}
    return set()


def _spelt_out(root: Root) -> Iterator[str]:
    """Without sensitive variables' defaults, and without plain files, which may be secrets that were decrypted."""
    for folder in {module.folder for _, module in root.tree().local_modules()}:
        for path in files_below(folder):
            if is_configuration(path) or path.suffix in (".yaml", ".yml", ".tpl", ".tftpl", ".tmpl"):
                text = path.read_text(errors="replace") if path.is_file() else ""
                yield (
                    _VARIABLE.sub(lambda block: block[0] * ("sensitive" not in block[0]), text)
                    if is_configuration(path)
                    else text * ("${" in text)
                )


def _doubts(release: Release, secrecy: values.Secrecy) -> Iterator[str]:
    doubtful, freed = (listing(map(spelt, paths), 30) for paths in (secrecy.doubtful, secrecy.freed))
    if doubtful:
        yield (
            f"{release.application}: these are taken for secret by their name, shape or use, or for standing beside "
            f"one, so Argo CD cannot change them: {doubtful}. Name those that are not under `plain_values`, before "
            "the manifest is written."
        )
    if freed:
        yield f"{release.application}: `plain_values` lets these into the manifest: {freed}."


def _exposed(release: Release, content: bytes, record: Record, hidden: list[ObjectField]) -> Iterator[str]:
    texts = zip(hidden, values.texts_of(record.values, hidden), strict=True)
    if names := [spelt(path) for path, text in texts if len(text) > 5 and text.encode() in content]:
        yield f"{release.file} holds the secret value of {listing(names)}. Take it out before you commit the file."
