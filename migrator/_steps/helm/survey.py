"""The first step of a Helm handover: what the state and the cluster have."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from migrator._engine.context import Run
from migrator._engine.observations import Done, Observation
from migrator._errors import BlockedError
from migrator._files import relative
from migrator._report.model import Ownership, Reach
from migrator._steps.argocd.manifests import YAML_ENDINGS, find_manifest
from migrator._steps.helm.base import ClusterStep, Release
from migrator._steps.helm.held import RELEASE, Installation
from migrator._steps.inputs import OneOrMany
from migrator._steps.terraform.base import handed_over
from migrator._steps.terraform.inputs import ResourceAddress
from migrator._tools.argocd import IN_CLUSTER, Application
from migrator._tools.helm.records import Record, latest_record
from migrator._tools.kubernetes import Kubernetes
from migrator._tools.terraform.address import covers
from migrator._words import count


class HelmSurvey(ClusterStep):
    """Find releases in the state and in the cluster, and name each one's Application and manifest.

    It blocks on a release that is not deployed, on Argo CD's own, and where there is no Argo CD.
    """

    uses = "helm.survey"
    reach = Reach.NOTHING
    outputs: ClassVar = {
        "releases": "Each release with its Application's name and file, for the later steps.",
        "addresses": "The `resources` for `terraform.forget`.",
    }

    release: OneOrMany[ResourceAddress] = Field(min_length=1, description="The address of each `helm_release`.")
    application: Path = Field(description="The Application's manifest, or a folder with one for each release.")
    destination: str = Field(default=IN_CLUSTER, description="The URL by which Argo CD knows the releases' cluster.")

    @classmethod
    def _goes_stale(cls) -> bool:
        return True

    def observe(self, run: Run) -> Observation:
        cluster, argocd, held = self._cluster(run), self._argocd(run), self._installations(run)
        argocd.require_installed()
        if not self.kubernetes and (vague := [each.address for each in held if not each.first_deployed]):
            raise BlockedError(
                f"the state does not say when {vague[0]} was installed, so its cluster cannot be told from another",
                "Name it with `kubernetes: {config_path, config_context}`.",
            )
        records = [require_recorded(cluster, each) for each in held]
        for record in records:
            _require_movable(record, cluster)
        live = [each for each in argocd.applications() if each.server == self.destination.rstrip("/")]
        releases = [self._placed(run, each, held, live) for each in held]
        run._context.remember({"releases": [*map(asdict, held)]})
        return Done(
            f"{count(len(held), 'release')} deployed",
            outputs={"releases": [each.model_dump() for each in releases], "addresses": self._addresses(held)},
            notes=[f"{e.namespace}/{e.name}: {e.chart} {e.version}, revision {e.revision}" for e in records],
            owners=[Ownership(f"release {each}", "Terraform", f"Argo CD ({each.application})") for each in releases],
        )

    def _installations(self, run: Run) -> list[Installation]:
        root, context = self._root(run), run._context
        recalled = {e["address"]: Installation(**e) for e in context.editor.recall(context.step_id).get("releases", [])}
        known = recalled | {each.address: Installation.of(each) for each in root.state().managed(RELEASE)}
        return [known[address] for address in handed_over(root, self.release, RELEASE, recalled)]

    def _addresses(self, held: Sequence[Installation]) -> list[str]:
        """A block that was named goes whole. Of a module, only the releases go."""
        blocks = [each for each in self.release if f".{RELEASE}." in f".{each}"]
        return [*blocks, *(each.address for each in held if not any(covers(block, each.address) for block in blocks))]

    def _placed(
        self, run: Run, held: Installation, all_held: Sequence[Installation], live: Sequence[Application]
    ) -> Release:
        is_file = self.application.suffix in YAML_ENDINGS
        if is_file and len(all_held) > 1 and run._context.files.read(self.application) is None:
            raise BlockedError(
                f"{count(len(all_held), 'release')} need a manifest each", "Give `application` a folder."
            )
        has_namesake = sum(each.name == held.name for each in all_held) > 1
        name = f"{held.namespace}-{held.name}" if has_namesake else held.name
        name = next((each.name for each in live if each.is_for(held.namespace, held.name)), name)
        path = self.application if is_file else self.application / f"{name}.yaml"
        if found := find_manifest(run, self.application, path, held.namespace, held.name):
            path, name = found[0], found[1].name
        file = relative(path, run.folder)
        return Release(address=held.address, name=held.name, namespace=held.namespace, application=name, file=file)


def require_recorded(cluster: Kubernetes, held: Installation) -> Record:
    record, name = latest_record(cluster, held.namespace, held.name), f"{held.namespace}/{held.name}"
    if record and held.is_recorded_by(record):
        return record
    raise BlockedError(
        f"the release {name} at {cluster.host} is not the one that {held.address} installed"
        if record
        else f"{cluster.host} has no release {name} in its Secrets",
        "If this is the wrong cluster, name the right one with `kubernetes: {config_path, config_context}`. "
        "Else bring the state up to date, with `terraform apply -refresh-only`.",
    )


def _require_movable(record: Record, cluster: Kubernetes) -> None:
    name = f"{record.namespace}/{record.name}"
    if is_argocd(record, cluster):
        raise BlockedError(
            f"the release {name} is Argo CD itself",
            "Leave it with Terraform: a bad sync would take away the tool that must mend it.",
        )
    if record.status != "deployed":
        raise BlockedError(
            f"revision {record.revision} of the release {name} is {record.status}",
            f"Let it finish, apply it again, or go back with `helm rollback {record.name} -n {record.namespace}`.",
        )


def is_argocd(record: Record, cluster: Kubernetes) -> bool:
    own = {("ConfigMap", "argocd-cm"), ("CustomResourceDefinition", "applications.argoproj.io")}
    return record.chart == "argo-cd" or any((e.kind, e.name) in own for e in record.installed(cluster).objects)
