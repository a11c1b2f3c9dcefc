"""Applications in the user's files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from migrator._files import normalised, relative
from migrator._owners.argocd.api import Application
from migrator._system import go_yaml
from migrator._system.kubernetes_objects import spelt
from migrator.sdk import BlockedError, Model, Run

YAML_ENDINGS = (".yaml", ".yml")
KubernetesName = Annotated[str, Field(pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")]


class Release(Model):
    """The fields are stored in checkpoints, so none may be renamed, and a new one needs a default."""

    address: str
    name: KubernetesName
    namespace: KubernetesName
    application: KubernetesName
    # Relative to the playbook that is run.
    file: str

    def _path(self, run: Run) -> Path:
        return normalised(run.folder / self.file)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class _Part(BaseModel):
    """What we read of an Application. The rest is for Argo CD to validate."""

    model_config = ConfigDict(defer_build=True, hide_input_in_errors=True)


class _Helm(_Part):
    values: str | None = None
    valuesObject: dict[str, Any] | None = None
    valueFiles: list[str] | None = None
    parameters: list[dict[str, str | bool]] | None = None


class _Source(_Part):
    repoURL: str
    targetRevision: str | None = None
    helm: _Helm | None = None


class _Policy(_Part):
    automated: dict[str, bool] | None = None
    syncOptions: list[str] | None = None


class _Spec(_Part):
    project: KubernetesName
    destination: dict[str, str]
    source: _Source | None = None
    sources: list[_Source] | None = None
    syncPolicy: _Policy | None = None
    ignoreDifferences: list[dict[str, str | list[str]]] | None = None


class _Metadata(_Part):
    name: KubernetesName


class _Manifest(_Part):
    metadata: _Metadata
    spec: _Spec


def is_application(document: Any) -> bool:
    kind = (document.get("kind"), document.get("apiVersion")) if isinstance(document, dict) else None
    return kind == ("Application", "argoproj.io/v1alpha1")


def applications_in(run: Run, path: Path) -> list[Application]:
    name = relative(path, run.folder)
    found = [each for each in go_yaml.load_all(run.files.read(path) or b"", name) if is_application(each)]
    try:
        for each in found:
            _Manifest.model_validate(each)
    except ValidationError as error:
        first = error.errors()[0]
        raise BlockedError(f"{name}: {spelt(first['loc'])}: {first['msg']}", "Correct the Application.") from None
    return [*map(Application, found)]


def find_manifest(run: Run, given: Path, usual: Path, namespace: str, name: str) -> tuple[Path, Application] | None:
    """The Application for a release: in the file that it would get, or in another of the given folder."""
    files = run.files
    others = [each for each in files.within(given) if each.suffix in YAML_ENDINGS and each != usual]
    for path in [usual, *(each for each in others if name.encode() in (files.read(each) or b""))]:
        try:
            found = [each for each in applications_in(run, path) if each.is_for(namespace, name)]
        except BlockedError:
            if path == usual:
                raise
            # Such as a template of a chart.
            continue
        if found:
            return path, found[0]
    if files.read(usual) is not None:
        raise _not_for(relative(usual, run.folder), namespace, name)
    return None


def manifest_of(run: Run, release: Release) -> Application:
    found = [each for each in applications_in(run, release._path(run)) if each.is_for(release.namespace, release.name)]
    for each in found:
        if each.name == release.application:
            return each
    if found:
        raise BlockedError(
            f"the Application in {release.file} was called {release.application} when this run began",
            "Put that name back. To use another, roll back first.",
        )
    raise _not_for(release.file, release.namespace, release.name)


def _not_for(file: str, namespace: str, name: str) -> BlockedError:
    return BlockedError(
        f"{file} has no Application for the release {namespace}/{name}",
        f"It needs `destination.namespace: {namespace}` and `helm.releaseName: {name}`, without which Argo CD would "
        "make a second set of objects. Correct that, or choose another file.",
    )


def automation_line(automated: Mapping[str, bool]) -> str:
    return f"automated: {{{', '.join(f'{key}: {str(value).lower()}' for key, value in automated.items())}}}"


def with_automation(content: bytes, name: str, automated: Mapping[str, bool], file: str = "its manifest") -> bytes:
    """Every other byte stays."""
    text = content.decode(errors="surrogateescape")
    mark, text = ("\ufeff", text[1:]) if text.startswith("\ufeff") else ("", text)
    documents = go_yaml.load_all(content, name)
    index = next(i for i, each in enumerate(documents) if is_application(each) and each["metadata"]["name"] == name)
    spec = _child(go_yaml.nodes_of(text)[index], "spec")
    policy = _child(spec, "syncPolicy")
    line = automation_line(automated)
    holder, line = (policy, line) if policy else (spec, f"syncPolicy: {{{line}}}")
    if holder and holder.id == "mapping" and holder.flow_style:
        start = text.index("{", holder.start_mark.index) + 1
        text = text[:start] + line + (", " if holder.value else "") + text[start:]
    elif holder and holder.id == "mapping":
        first = holder.value[0][0].start_mark
        ending = "\r\n" if "\r\n" in text else "\n"
        text = text[: first.index] + line + ending + " " * first.column + text[first.index :]
    edited = (mark + text).encode(errors="surrogateescape")
    wanted = documents[index]["spec"]
    wanted["syncPolicy"] = (wanted.get("syncPolicy") or {}) | {"automated": dict(automated)}
    if go_yaml.load_all(edited, name) != documents:
        raise BlockedError(
            f"automated sync cannot be written into the Application {name} safely",
            f"Set `sync: manual` in the playbook, and turn it on by hand in {file} after the handover. "
            "Merged before that, it could start a sync that runs the chart's hooks.",
        )
    return edited


def _child(node: Any, key: str) -> Any:
    return next((value for name, value in node.value if name.value == key), None) if node else None
