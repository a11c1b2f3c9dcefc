"""The end of a handover to Argo CD: the proof, and automated sync for those who want it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import Field

from migrator._handovers.helm.adopt import why_not_held
from migrator._handovers.helm.base import Release, ReleasesStep, unblocked
from migrator._owners.argocd.api import Application
from migrator._owners.argocd.manifests import manifest_of, with_automation
from migrator._system.kubernetes_objects import Object
from migrator._words import count
from migrator.sdk import (
    Blocked,
    Change,
    Check,
    Deferred,
    Done,
    Edits,
    EditStep,
    FileEdit,
    Needed,
    Observation,
    Reach,
    Run,
)

_SYNC_FIRST = (
    "Read `argocd app diff` first: a sync applies that and runs the chart's hooks. Put what must stay into the "
    "manifest. Once the Application is as its manifest says and Synced, run the same command again."
)


class ArgocdSynced(ReleasesStep, Check):
    """Check that each Application is as its manifest says, Synced, and tracks its objects. It warns of ill health."""

    uses = "argocd.synced"

    def observe(self, run: Run) -> Observation:
        if run.dry and run.first_unapplied:
            return Deferred(f'it can be judged only after "{run.first_unapplied}"', [])
        argocd, warnings = self._argocd(run), []
        for release in self.releases:
            if not (live := argocd.application(release.application)):
                return Blocked(f"there is no Application {release.application}", "Create it with `argocd.adopt`.")
            if why := why_not_held(live, manifest_of(run, release), self._cluster(run), argocd):
                return Blocked(why, _SYNC_FIRST)
            if live.health != "Healthy":
                warnings.append(f"The Application {live.name} is {live.health}, though nothing in it was changed.")
        return Done(f"{count(len(self.releases), 'Application')} Synced", warnings=warnings)


class ArgocdAutomate(EditStep):
    """Write automated sync into each manifest that lacks it. `prepare` never does: merged early, it would run hooks."""

    uses = "argocd.automate"

    releases: list[Release] = Field(description="The output `releases` of `helm.survey`.")
    prune: bool = Field(default=False, description="Whether Argo CD deletes what the chart no longer renders.")
    self_heal: bool = Field(default=False, description="Whether it takes back changes that are made in the cluster.")

    def observe(self, run: Run) -> Observation:
        if run.mode == "prepare":
            return Deferred("Argo CD takes hold first")
        edits: dict[str, FileEdit] = {}
        for release in (each for each in unblocked(run, self.releases) if manifest_of(run, each).automation is None):
            before = run.files.read(release._path(run)) or b""
            latest = edits[release.file].after if release.file in edits else before
            automated = {"prune": self.prune, "selfHeal": self.self_heal}
            after = with_automation(latest or b"", release.application, automated, release.file)
            shown = f"+ automated: {{prune: {self.prune}, selfHeal: {self.self_heal}}}".replace("True", "true")
            edits[release.file] = FileEdit(release._path(run), before, after, shown.replace("False", "false"))
        if not edits:
            return Done("the manifests have automated sync already")
        return Edits([Change("edit", name, Reach.FILES) for name in edits], edits=list(edits.values()))


@dataclass(frozen=True, kw_only=True)
class _Enabling(Needed):
    manifests: list[Application]


class ArgocdEnable(ReleasesStep):
    """Give each live Application the automated sync and finalizers of its manifest, which `argocd.adopt` holds back."""

    uses = "argocd.enable"

    def observe(self, run: Run) -> Observation:
        argocd, due, changes = self._argocd(run), [], []
        for release in self._unblocked(run):
            wanted, live = manifest_of(run, release), argocd.application(release.application)
            lacking = ["automated sync"] * (wanted.automation is not None and (not live or live.automation is None))
            lacking += [each for each in _finalizers(wanted.data) if not live or each not in _finalizers(live.data)]
            if not lacking:
                continue
            if not run.first_unapplied and (
                why := why_not_held(live, wanted, self._cluster(run), argocd) if live else f"{wanted.name} is gone"
            ):
                return Blocked(f"{why}, so automated sync would change something at once", _SYNC_FIRST)
            due.append(wanted)
            changes.append(Change("update", f"Application {wanted.name}", because=", ".join(lacking)))
        if not due:
            return Done("no manifest asks for more than its Application has")
        return _Enabling(changes, {"enabled": [each.name for each in due]}, manifests=due)

    def apply(self, run: Run, needed: Needed) -> None:
        assert isinstance(needed, _Enabling)
        for each in needed.manifests:
            self._argocd(run).update(each.name, partial(_enable, each))

    def undo(self, run: Run, record: Mapping[str, Any]) -> None:
        for name in record["enabled"]:
            self._argocd(run).update(name, lambda found: found.update(spec=Application(found).manual_spec))


def _finalizers(found: Object) -> list[str]:
    return found["metadata"].get("finalizers") or []


def _enable(wanted: Application, found: Object) -> None:
    found["spec"] = wanted.spec
    found["metadata"]["finalizers"] = list(dict.fromkeys([*_finalizers(found), *_finalizers(wanted.data)]))
