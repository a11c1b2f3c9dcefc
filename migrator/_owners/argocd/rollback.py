"""Takes an Application away with no cascade and no delete hook."""

import json
from functools import partial

from migrator._handovers.helm.base import ReleasesStep
from migrator._owners.argocd.api import INSTALLATION, LAST_APPLIED, TRACKING, tracker_of
from migrator._system.kubernetes_objects import Object, annotations
from migrator.sdk import Blocked, BlockedError, Change, Done, Needed, Observation, RollbackStep, Run, fault_point


class Disown(RollbackStep, ReleasesStep):
    # By name, the backup of each Application that was there before the run; None for one that the run made.
    touched: dict[str, str | None]

    def observe(self, run: Run) -> Observation:
        changes = []
        for live in filter(None, map(self._argocd(run).application, self.touched)):
            if live.phase == "Running":
                return Blocked(f"Argo CD is syncing {live.name}", "Let that end, then run the same command again.")
            if self.touched[live.name]:
                changes.append(Change("restore", f"Application {live.name}", because="its spec from before the run"))
            elif parent := tracker_of(live.data):
                return Blocked(
                    f"the Application {live.name} belongs to the Application {parent}, which would make it again",
                    f"Turn off automated sync of {parent} until the manifest is out of Git, and remove the annotation "
                    f"{TRACKING} from {live.name}. Do not let {parent} prune it: that runs the chart's delete hooks.",
                )
            else:
                changes.append(Change("delete", f"Application {live.name}", because="with no cascade and no hook"))
        return Needed(changes) if changes else Done("there is no Application")

    def apply(self, run: Run, needed: Needed) -> None:
        argocd, cluster, store = self._argocd(run), self._cluster(run), run.journal.store
        for name, backup in self.touched.items():
            if backup:
                if (content := store.read_backup(backup)) is None:
                    raise BlockedError(f"the backup {backup} is not in {store.location}", "Put it back there.")
                argocd.update(name, partial(_restore, json.loads(content)["items"][0]))
            elif frozen := argocd.freeze(name):
                fault_point("application frozen")
                for path in filter(None, map(cluster.path_of, frozen.resources)):
                    cluster.update(path, partial(_untrack, name))
                fault_point("tracking removed")
                argocd.delete_alone(name)


def _restore(saved: Object, found: Object) -> None:
    found["spec"], found["metadata"]["finalizers"] = saved["spec"], saved["metadata"].get("finalizers", [])


def _untrack(application: str, found: Object) -> None:
    if tracker_of(found) == application:
        kept = annotations(found).items()
        found["metadata"]["annotations"] = {k: v for k, v in kept if k not in (TRACKING, INSTALLATION, LAST_APPLIED)}
