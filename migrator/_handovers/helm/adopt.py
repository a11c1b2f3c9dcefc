"""Argo CD takes hold: it compares first, and syncs only if that finds nothing but its own tracking."""

import json
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from pydantic import Field

from migrator._handovers.helm.base import ReleasesStep
from migrator._handovers.helm.upgrades import require_no_upgrade
from migrator._owners.argocd.admission import require_ignored_fields_kept, require_same_target
from migrator._owners.argocd.api import INSTALLATION, REFRESH, TRACKING, Application, ArgoCd, tracker_of
from migrator._owners.argocd.manifests import manifest_of
from migrator._owners.helm.records import latest_record
from migrator._system.kubernetes import Kubernetes
from migrator._system.kubernetes_objects import Object, Ref, as_list, as_pointer, secret_texts, spelt, value_at, varying
from migrator._words import count, listing
from migrator.sdk import (
    BlockedError,
    Blockers,
    Change,
    Done,
    Duration,
    Needed,
    Observation,
    PausedError,
    RollbackPlan,
    Run,
    StepFailed,
    fault_point,
)

# With these, the first sync would pass objects over, or do more than apply.
_NOT_FOR_THE_FIRST_SYNC = ("ApplyOutOfSyncOnly", "Replace", "Force", "CreateNamespace")
_POLL = 0.3


@dataclass(frozen=True, kw_only=True)
class _Adopting(Needed):
    manifests: list[Application]


class ArgocdAdopt(ReleasesStep):
    """Create each Application, have Argo CD prove that it would change only its tracking, and sync it without hooks.

    No Application syncs before all are proven. Afterwards each object must have the UID and content that it had.
    Automated sync stays off.
    """

    uses = "argocd.adopt"
    in_preflight: ClassVar[bool] = True

    wait: Duration = Field(default=300, exclude=True, description="How long Argo CD may take, before the run pauses.")

    def observe(self, run: Run) -> Observation:
        argocd, due, changes, warnings = self._argocd(run), [], [], []
        self._require_adoptable(run)
        for release in self._unblocked(run):
            wanted, live = manifest_of(run, release), argocd.application(release.application)
            is_unchecked = live and live.marks & self._unchecked(run).keys()
            if live and not is_unchecked and not why_not_held(live, wanted, self._cluster(run), argocd):
                continue
            if live and live.automation is not None and wanted.automation is None:
                warnings.append(f"Automated sync of {live.name} is turned off, since {release.file} has none.")
            due.append(wanted)
            changes.append(Change("sync", f"Application {wanted.name}", because="its tracking alone, with no hooks"))
        if not due:
            return Done("Argo CD holds every object, and has nothing to change")
        return _Adopting(changes, manifests=due, warnings=warnings)

    def _require_adoptable(self, run: Run) -> None:
        """The manifests and the releases may have changed since they were checked."""
        blockers = Blockers()
        for release in self._unblocked(run):
            with blockers.collect():
                wanted = manifest_of(run, release)
                with blockers.collect():
                    require_same_target(self._argocd(run).application(release.application), wanted, release)
                with blockers.collect():
                    require_ignored_fields_kept(wanted, release.file)
                require_no_upgrade(self, run, release)
        blockers.raise_all()

    def _unchecked(self, run: Run) -> dict[str, str]:
        """By its mark, the backup of the objects for each sync whose result has not been looked at."""
        undo = run.record.undo
        return {mark: backup for mark, backup in undo.get("syncs", []) if mark not in undo.get("checked", [])}

    def apply(self, run: Run, needed: Needed) -> None:
        assert isinstance(needed, _Adopting)
        argocd, manifests = self._argocd(run), {each.name: each for each in needed.manifests}
        # An import would upgrade the release, so a rollback takes its entry from here.
        self._root(run).back_up()
        self._await(
            run, argocd, list(manifests), "finish a sync", lambda each: each.phase not in ("Running", "Terminating")
        )
        self._check_results(run, argocd, list(manifests), may_fail=True)
        try:
            for each in manifests.values():
                self._submit(run, argocd, each)
            compared = self._await(run, argocd, list(manifests), "compare", lambda each: each.is_compared)
            blockers, files = Blockers(), {each.application: each.file for each in self.releases}
            for each in compared:
                with blockers.collect():
                    _require_synced(each, files[each.name])
            blockers.raise_all()
        except (BlockedError, PausedError):
            for each in manifests.values():
                argocd.update(each.name, partial(_give_spec, each.manual_spec))
            raise
        for each in compared:
            self._sync(run, argocd, manifests[each.name], each)
        self._await(run, argocd, list(manifests), "sync", _has_ended)
        self._check_results(run, argocd, list(manifests), may_fail=False)
        for each in self._await(run, argocd, list(manifests), "compare again", lambda each: each.is_compared):
            if why := why_not_held(each, manifests[each.name], self._cluster(run), argocd):
                raise StepFailed(
                    f"after its sync, {why}", "Check that its destination is this cluster, and read it in Argo CD."
                )

    def _submit(self, run: Run, argocd: ArgoCd, wanted: Application) -> None:
        spec = wanted.manual_spec
        tracking = [("annotations", TRACKING), ("annotations", INSTALLATION)]
        tracking += [("labels", argocd.tracking_label())] * self._is_label_free(run, argocd, wanted)
        everywhere = {"group": "*", "kind": "*", "jsonPointers": [as_pointer(("metadata", *each)) for each in tracking]}
        spec["ignoreDifferences"] = [*(spec.get("ignoreDifferences") or []), everywhere]
        is_known = wanted.name in [name for name, _ in run.record.undo.get("applications", [])]
        live = argocd.application(wanted.name)
        if not is_known:
            backup = live and run.backups().save(f"application-{live.name}.json", as_list([live.data]))
            run.record_undo({"applications": [[wanted.name, backup]]})
        if live:
            argocd.update(wanted.name, partial(_give_spec, spec))
        else:
            # Without finalizers, so that deleting it meanwhile deletes nothing else.
            metadata = {
                key: value for key, value in wanted.data["metadata"].items() if key in ("name", "labels", "annotations")
            }
            argocd.create(
                {key: wanted.data[key] for key in ("apiVersion", "kind")} | {"metadata": metadata, "spec": spec}
            )
        fault_point("application submitted")

    def _is_label_free(self, run: Run, argocd: ArgoCd, wanted: Application) -> bool:
        """Tracking by label overwrites that label, which is a real change where the chart gives it another value."""
        cluster, label = self._cluster(run), ("metadata", "labels", argocd.tracking_label())
        release = next(each for each in self.releases if each.application == wanted.name)
        record = latest_record(cluster, release.namespace, release.name)
        objects = record.installed(cluster).objects.values() if record else ()
        return all(value_at(each, label) in (None, wanted.name) for each in objects)

    def _sync(self, run: Run, argocd: ArgoCd, wanted: Application, compared: Application) -> None:
        mark = uuid.uuid4().hex
        objects = list(filter(None, map(self._cluster(run).read, compared.resources)))
        # The message of a failed sync may quote them.
        run.secrets.suspect([[*secret_texts(each)] for each in objects if Ref.of(each).is_secret])
        backup = run.backups().save(f"objects-{wanted.name}-{mark[:8]}.json", as_list(objects))
        run.record_undo({"syncs": [[mark, backup]]})
        # A sync that is asked for in this way does not take the spec's options.
        options = [each for each in wanted.options if not each.startswith(_NOT_FOR_THE_FIRST_SYNC)]
        operation = {
            "initiatedBy": {"username": "migrator"},
            "info": [{"name": "Handover", "value": mark}],
            "sync": {**compared.revisions, "syncStrategy": {"apply": {}}, "syncOptions": options},
        }

        def change(found: Object) -> None:
            if found.get("operation") or not Application(found).says_the_same_as(compared):
                raise StepFailed(f"someone changed or synced {wanted.name} meanwhile", "Run the same command again.")
            found.update(spec=wanted.manual_spec, operation=operation)

        argocd.update(wanted.name, change)
        fault_point("sync asked for")

    def _check_results(self, run: Run, argocd: ArgoCd, names: Sequence[str], may_fail: bool) -> None:
        unchecked, problems = self._unchecked(run), list[str]()
        marks = []
        for live in filter(None, map(argocd.application, names if unchecked else ())):
            for mark in live.marks & unchecked.keys():
                marks.append(mark)
                before = json.loads(run.backups().read(unchecked[mark]) or "{}").get("items", [])
                problems += [f"{live.name}: {live.outcome[:400]}"] * (live.phase != "Succeeded" and not may_fail)
                problems += _changes(before, self._cluster(run))
                argocd.update(live.name, _ask_for_refresh)
        run.record_undo({"checked": marks})
        if problems:
            raise StepFailed(
                "Argo CD's first sync failed, or these are not as they were before it",
                f"The objects as they were are in {run.journal.store.location}/backups. Put right what needs it, "
                "then run the same command again.",
                details=problems,
            )

    def _await(
        self, run: Run, argocd: ArgoCd, names: Sequence[str], what: str, holds: Callable[[Application], bool]
    ) -> list[Application]:
        deadline, found, told = time.monotonic() + self.wait, dict[str, Application | None](), 0
        while True:
            for name in (each for each in names if each not in found):
                if not (live := argocd.application(name)) or holds(live):
                    found[name] = live
            if not (pending := [name for name in names if name not in found]):
                return [each for name in names if (each := found[name])]
            if time.monotonic() > deadline:
                raise PausedError(
                    f"after {self.wait:g} s, Argo CD has yet to {what}: {listing(pending)}",
                    "Check that its controller runs, and no sync window holds it. Then run the same command again.",
                )
            if told != (told := len(pending)):
                run.progress(f"waiting for Argo CD to {what}: {count(told, 'Application')}")
            run.sleep(_POLL)

    def plan_rollback(self, rollback: RollbackPlan) -> None:
        from migrator._owners.argocd.rollback import Disown

        if touched := rollback.record.undo.get("applications"):
            shared = {name: value for name, value in self if name != "wait"}
            rollback.add(
                "Take the releases from Argo CD, and leave them running", Disown(**shared, touched=dict(touched))
            )


def _ask_for_refresh(found: Object) -> None:
    found["metadata"].setdefault("annotations", {})[REFRESH] = "normal"


def _give_spec(spec: Object, found: Object) -> None:
    found["spec"] = spec
    _ask_for_refresh(found)


def _has_ended(live: Application) -> bool:
    return live.phase in ("Succeeded", "Failed", "Error")


def _require_synced(live: Application, file: str) -> None:
    if live.errors:
        raise BlockedError(
            f"Argo CD cannot compare {live.name}. Nothing was synced",
            f"Put that right in {file} or in Argo CD's settings, and run the same command again.",
            details=live.errors,
        )
    if live.sync_status != "Synced" or not live.resources:
        raise BlockedError(
            f"Argo CD would change more than its tracking in {live.name}. Nothing was synced",
            f"Read `argocd app diff {live.name}`, and do not sync. Correct the values in {file}, or leave those fields "
            "to the cluster under its `ignoreDifferences`. Then run the same command again.",
            details=[f"{status}  {ref}" for ref, status in live.resources.items() if status != "Synced"],
        )


def _changes(before: Sequence[Object], cluster: Kubernetes) -> Iterator[str]:
    """A Pod restarts only if its template changes. The count is left out, since autoscaling goes on."""

    def content(found: Mapping[str, object]) -> Object:
        return {key: value for key, value in found.items() if key != "metadata"}

    for old in before:
        new = cluster.read(ref := Ref.of(old))
        if not new or new["metadata"]["uid"] != old["metadata"]["uid"]:
            yield f"{ref}: {'made again' if new else 'gone'}"
        elif paths := varying(content(old), content(new)) - {("spec", "replicas")}:
            yield f"{ref}: {listing(sorted(map(spelt, paths)))}"


def why_not_held(live: Application, wanted: Application, cluster: Kubernetes, argocd: ArgoCd) -> str:
    """Empty if Argo CD holds the objects of this very cluster, as the manifest says, and has nothing to change."""
    if not live.says_the_same_as(wanted):
        return f"the Application {live.name} is not as its manifest says"
    if (live.sync_status, live.phase) != ("Synced", "Succeeded"):
        return f"the Application {live.name} is {live.sync_status}, and its last sync {live.phase or 'is yet to come'}"
    label = argocd.tracking_label()

    def is_tracked(found: Object | None) -> bool:
        managers = [each["manager"] for each in value_at(found, ("metadata", "managedFields")) or []]
        is_labelled = value_at(found, ("metadata", "labels", label)) == live.name and "argocd-controller" in managers
        return bool(found and (tracker_of(found) == live.name or is_labelled))

    # Argo CD puts no tracking on a CRD.
    loose = [str(ref) for ref in live.resources if not (ref.is_crd or is_tracked(cluster.read(ref)))]
    return f"the Application {live.name} does not track {listing(loose)}" if loose else ""
