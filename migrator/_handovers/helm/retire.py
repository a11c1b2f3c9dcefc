"""Takes releases away from Helm, and gives them back."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import Field

from migrator._handovers.helm.base import Release, ReleasesStep
from migrator._handovers.helm.installation import RELEASE, Installation
from migrator._handovers.helm.upgrades import require_no_upgrade
from migrator._owners.argocd.api import LAST_APPLIED
from migrator._owners.helm.records import OWNER, Record, record_secrets, secrets_path
from migrator._system.kubernetes import Kubernetes
from migrator._system.kubernetes_objects import Object, annotations, as_list, differences
from migrator._words import count, listing
from migrator.sdk import (
    BlockedError,
    Blockers,
    Change,
    Done,
    Needed,
    Observation,
    RollbackPlan,
    RollbackStep,
    Run,
    fault_point,
)

# No release can have this name, and Helm shows it when it refuses to install over the object.
_FENCE = "MOVED-to-Argo-CD"


@dataclass(frozen=True, kw_only=True)
class _Due(Needed):
    releases: list[Release]


class HelmRetire(ReleasesStep):
    """Back up and delete Helm's records of releases, so that `helm uninstall` finds nothing to delete.

    Helm's annotation on each object is changed too, so that an old branch cannot install over it. It blocks while the
    state has the release, or its Application is not in sync or lacks an upgrade.
    """

    uses = "helm.retire"

    def observe(self, run: Run) -> Observation:
        changes, due, blockers = [], [], Blockers()
        for release in self._unblocked(run):
            if secrets := record_secrets(self._cluster(run), release.namespace, release.name):
                if not run.first_unapplied:
                    with blockers.collect():
                        self._require_new_owner(run, release, Record.of(secrets[-1]))
                due.append(release)
                changes.append(Change("fence", f"the objects of {release}", because=f"annotation {OWNER}"))
                changes.append(Change("delete", f"Helm's records of {release}", because="after a backup"))
        blockers.raise_all()
        return _Due(changes, releases=due) if due else Done("Helm has no record of them")

    def _require_new_owner(self, run: Run, release: Release, record: Record) -> None:
        for held in map(Installation.of, self._root(run).state().managed(RELEASE)):
            if (held.namespace, held.name) == (release.namespace, release.name) and held.is_recorded_by(record):
                raise BlockedError(
                    f"the state still has {held.address}, and its next apply would install the release again",
                    "Put `terraform.forget` before this step. Deleting the block would uninstall the release.",
                )
        require_no_upgrade(self, run, release)
        application = self._argocd(run).application(release.application)
        if record.status.startswith("pending") or not application or application.sync_status != "Synced":
            raise BlockedError(
                f"the release {release} is {record.status}, and its Application is "
                f"{application.sync_status if application else 'missing'}",
                f"Let any upgrade finish, and do not sync. Make {release.file} say what is live, which "
                f"`argocd app diff {release.application}` shows. Then run the same command again.",
            )

    def apply(self, run: Run, needed: Needed) -> None:
        assert isinstance(needed, _Due)
        cluster = self._cluster(run)
        for release in needed.releases:
            secrets = record_secrets(cluster, release.namespace, release.name)
            # After the read, so that no revision is deleted unchecked.
            require_no_upgrade(self, run, release)
            content = as_list(secrets)
            name = f"helm-{release.namespace}-{release.name}-{hashlib.sha256(content).hexdigest()[:8]}.json"
            run.record_undo({"records": [[str(release), run.backups().save(name, content)]]})
            run.record_undo({"retired": [[str(release), Record.of(secrets[-1]).revision]]})
            _rename_owner(cluster, Record.of(secrets[-1]), release.name, _FENCE)
            # The latest goes last, since it lists the objects.
            for each in secrets:
                fault_point("before a record is deleted")
                cluster.call("DELETE", f"{secrets_path(release.namespace)}/{each['metadata']['name']}", refusals=(404,))

    def plan_rollback(self, rollback: RollbackPlan) -> None:
        if backups := rollback.record.undo.get("records"):
            rollback.add("Give Helm its records back", _RestoreRecords(**dict(self), backups=backups))


class _RestoreRecords(RollbackStep, ReleasesStep):
    # Each as a release, and a path in the store.
    backups: list[tuple[str, str]] = Field(exclude=True)

    def _saved(self, run: Run, release: Release) -> list[Object]:
        found: dict[int, Object] = {}
        for path in (path for name, path in self.backups if name == str(release)):
            store = run.journal.store
            if (content := store.read_backup(path)) is None:
                raise BlockedError(f"the backup {path} is not in {store.location}", "Put it back there.")
            found |= {int(each["metadata"]["labels"]["version"]): each for each in json.loads(content)["items"]}
        return [found[revision] for revision in sorted(found)]

    def observe(self, run: Run) -> Observation:
        cluster, changes, due, warnings = self._cluster(run), [], [], list[str]()
        for release in self.releases:
            if not (saved := self._saved(run, release)):
                continue
            record, present = Record.of(saved[-1]), record_secrets(cluster, release.namespace, release.name)
            if present and Record.of(present[-1]).first_deployed != record.first_deployed:
                raise BlockedError(
                    f"Helm has installed another release {release} since", "Find out who did, and leave it to them."
                )
            warnings += _changed_since(cluster, record)
            due.append(release)
            changes.append(Change("restore", f"Helm's records of {release}", because=count(len(saved), "revision")))
        if run.dry:
            # Without the records, the provider takes the release for gone.
            self._root(run).unsettle()
        return _Due(changes, releases=due, warnings=warnings)

    def apply(self, run: Run, needed: Needed) -> None:
        assert isinstance(needed, _Due)
        cluster = self._cluster(run)
        for release in needed.releases:
            saved = self._saved(run, release)
            for each in reversed(saved):
                metadata = {key: each["metadata"].get(key) for key in ("name", "labels", "annotations")}
                cluster.call("POST", secrets_path(release.namespace), each | {"metadata": metadata}, (409,))
                fault_point("record restored")
            _rename_owner(cluster, Record.of(saved[-1]), _FENCE, release.name)


def _rename_owner(cluster: Kubernetes, record: Record, old: str, new: str) -> None:
    def change(found: Object) -> None:
        if annotations(found).get(OWNER) == old:
            found["metadata"]["annotations"][OWNER] = new

    # Where the chart itself has the annotation, it is Argo CD's to set.
    refs = (ref for ref, each in record.installed(cluster).objects.items() if OWNER not in annotations(each))
    for path in filter(None, map(cluster.path_of, refs)):
        cluster.update(path, change)
    fault_point("owner renamed")


def _changed_since(cluster: Kubernetes, record: Record) -> Iterator[str]:
    def has_changed(installed: Object, live: Object | None) -> bool:
        applied = json.loads(annotations(live).get(LAST_APPLIED, "{}")) if live else {}
        added = differences({key: applied.get(key) for key in ("spec", "data", "rules")}, installed)
        return any(differences(installed, live)) or any(added)

    installed = record.installed(cluster).objects
    if changed := [str(ref) for ref, each in installed.items() if has_changed(each, cluster.read(ref))]:
        yield (
            f"{listing(changed)} of {record.namespace}/{record.name} differ from what Helm installed. Terraform's plan "
            "will not show that, and its next upgrade sets back all but what was added. "
            "Put the values that are live into its code first."
        )
