"""Takes releases away from Helm."""

import hashlib

from migrator._handovers.helm.base import ReleasesDue, ReleasesStep
from migrator._handovers.helm.installation import installations_of
from migrator._handovers.helm.rollback import RestoreRecords, RetireUndo
from migrator._handovers.helm.upgrades import require_no_upgrade
from migrator._owners.argocd.manifests import Release
from migrator._owners.helm.records import OWNER, Record, delete_records, record_secrets
from migrator._system.kubernetes_objects import as_list
from migrator.sdk import BlockedError, Blockers, Change, Done, Needed, Observation, RollbackPlan, Run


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
        return ReleasesDue(changes, releases=due) if due else Done("Helm has no record of them")

    def _require_new_owner(self, run: Run, release: Release, record: Record) -> None:
        if held := installations_of(record, self._root(run).state()):
            raise BlockedError(
                f"the state still has {held[0].address}, and its next apply would install the release again",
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
        assert isinstance(needed, ReleasesDue)
        cluster = self._cluster(run)
        for release in needed.releases:
            secrets = record_secrets(cluster, release.namespace, release.name)
            # After the read, so that no revision is deleted unchecked.
            require_no_upgrade(self, run, release)
            content = as_list(secrets)
            name = f"helm-{release.namespace}-{release.name}-{hashlib.sha256(content).hexdigest()[:8]}.json"
            run.record_undo(RetireUndo(records=[(str(release), run.backups().replace(name, content))]))
            run.record_undo(RetireUndo(retired=[(str(release), Record.of(secrets[-1]).revision)]))
            delete_records(cluster, release.namespace, release.name, secrets)

    def plan_rollback(self, rollback: RollbackPlan) -> None:
        if backups := rollback.record.undo_record(RetireUndo).records:
            rollback.add("Give Helm its records back", RestoreRecords(**dict(self), backups=backups))
