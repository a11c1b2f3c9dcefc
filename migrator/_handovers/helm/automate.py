"""The end of a handover to Argo CD: the proof, and automated sync for those who want it."""

from migrator._handovers.helm.base import ManifestsDue, ReleasesStep
from migrator._handovers.helm.rollback import EnableUndo
from migrator._owners.argocd.api import Application
from migrator._owners.argocd.manifests import manifest_of
from migrator._owners.argocd.sync import why_not_held
from migrator._words import count
from migrator.sdk import Blocked, Change, Check, Deferred, Done, Needed, Observation, Run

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


class ArgocdEnable(ReleasesStep):
    """Give each live Application the automated sync and finalizers of its manifest, which `argocd.adopt` holds back."""

    uses = "argocd.enable"
    undo_type = EnableUndo

    def observe(self, run: Run) -> Observation:
        argocd, due, changes = self._argocd(run), [], []
        for release in self._unblocked(run):
            wanted, live = manifest_of(run, release), argocd.application(release.application)
            lacking = [each for each in wanted.finalizers if not live or each not in live.finalizers]
            if wanted.automation is not None and (not live or live.automation is None):
                lacking.insert(0, "automated sync")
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
        return ManifestsDue(changes, EnableUndo(enabled=[each.name for each in due]), manifests=due)

    def apply(self, run: Run, needed: Needed) -> None:
        assert isinstance(needed, ManifestsDue)
        for each in needed.manifests:
            self._argocd(run).enable(each)

    def undo(self, run: Run, record: EnableUndo) -> None:
        for name in record.enabled:
            self._argocd(run).update(name, lambda found: found.update(spec=Application(found).manual_spec))
