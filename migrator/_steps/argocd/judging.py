"""What Argo CD would change if it synced an Application, and what risk remains once it changes nothing."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from migrator._errors import BlockedError
from migrator._steps.argocd.ignoring import as_far_as_kept, entry_for, is_ignored, spellings
from migrator._steps.helm.values import PLACEHOLDER
from migrator._tools import go_yaml
from migrator._tools.argocd import Application, tracker_of
from migrator._tools.helm.rendering import Rendering, hook_events
from migrator._tools.objects import Field, Object, Ref, annotations, differences, secret_texts, spelt, touches, varying
from migrator._words import listing

_AT_EVERY_SYNC = {"pre-install", "post-install", "pre-upgrade", "post-upgrade", "PreSync", "Sync", "PostSync"}
_AT_DELETION = {"pre-delete", "post-delete", "PreDelete", "PostDelete"}
_HOLD_DATA = ("PersistentVolumeClaim", "Namespace", "CustomResourceDefinition", "StatefulSet")


@dataclass(frozen=True)
class Difference:
    ref: Ref
    path: Field
    is_generated: bool

    def __str__(self) -> str:
        return f"{self.ref}: {spelt(self.path)}"

    def as_kept(self) -> "Difference":
        return replace(self, path=as_far_as_kept(self.ref, self.path))


@dataclass(frozen=True)
class Comparison:
    first: Rendering
    second: Rendering
    # Of the objects and the hooks, those that exist.
    live: Mapping[Ref, Object]

    def differences(self) -> Iterator[Difference]:
        for ref, wanted in self.first.objects.items():
            if ref in self.live:
                generated = varying(wanted, self.second.objects.get(ref))
                yield from (Difference(ref, e, touches(e, generated)) for e in differences(wanted, self.live[ref]))

    def entries(self, found: list[Difference]) -> list[Object]:
        paths: dict[Ref, list[Field]] = {}
        for each in (one.as_kept() for one in found):
            paths.setdefault(each.ref, []).extend(spellings(each.ref, each.path, self.first.in_the_clear))
        return [entry_for(ref, list(dict.fromkeys(some))) for ref, some in paths.items()]


def require_no_change(application: Application, compared: Comparison, remedy: str) -> None:
    name, first = application.name, compared.first
    if others := [f"{ref}: {by}" for ref, e in compared.live.items() if (by := tracker_of(e)) not in ("", name)]:
        raise BlockedError(
            f"other Applications hold objects of {name}", "Take them out of those first.", details=others
        )
    if missing := [str(ref) for ref in first.objects if ref not in compared.live]:
        raise BlockedError(
            f"Argo CD would create objects for {name} that the cluster lacks",
            "If someone deleted them, have Terraform upgrade the release first. If their names are generated, give "
            "the chart fixed ones. If the manifest has other values or another version than the release, correct it.",
            details=missing,
        )
    entries, found = application.spec.get("ignoreDifferences") or [], list(compared.differences())
    open_ones = [
        each
        for each in found
        if not all(is_ignored(each.ref, path, entries) for path in spellings(each.ref, each.path, first.in_the_clear))
    ]
    if open_ones:
        lines = go_yaml.dump({"ignoreDifferences": compared.entries(open_ones)}).splitlines()
        raise BlockedError(
            f"Argo CD would change these fields for {name}",
            remedy,
            details=[*(f"{e}{' (generated)' * e.is_generated}" for e in open_ones), *lines * ("ignoreD" in remedy)],
        )
    if unsafe := [*_replaced(compared), *_unsafe_hooks(compared)]:
        raise BlockedError(
            f"a sync of {name} would harm these, and no setting of an Application prevents it",
            "First upgrade the release to the chart's option for an existing object, or for no such hook. "
            "If a hook's value is no secret, name it under `plain_values`.",
            details=unsafe,
        )


def _replaced(compared: Comparison) -> Iterator[str]:
    """Argo CD obeys these on the rendered object and on the live one, whatever a sync's own options."""
    for ref, each in compared.first.objects.items():
        given = [annotations(one).get("argocd.argoproj.io/sync-options", "") for one in (each, compared.live[ref])]
        if "Force=true" in str(given) or ("Replace=true" in str(given) and not ref.is_crd):
            yield f"{ref}: its `sync-options` annotation has Argo CD replace it"


def _unsafe_hooks(compared: Comparison) -> Iterator[str]:
    """Argo CD cannot tell an install from an upgrade: each sync deletes and creates every hook."""
    for ref, hook in compared.first.hooks.items():
        if not hook_events(hook) & _AT_EVERY_SYNC:
            continue
        live = compared.live.get(ref)
        if _has_placeholder(ref, hook):
            yield f"{ref}: a hook, which would get a placeholder for a secret value"
        elif live and ref.is_secret and any(differences({"data": hook.get("data")}, live)):
            yield f"{ref}: a hook, which would be made again with other data"
        elif live and ref.kind in _HOLD_DATA and not hook_events(hook) & {"pre-upgrade", "post-upgrade"}:
            yield f"{ref}: an install hook, which would be deleted and made again"


def _has_placeholder(ref: Ref, found: Object) -> bool:
    return any(PLACEHOLDER in each for each in (json.dumps(found), *(secret_texts(found) if ref.is_secret else ())))


def remaining_risks(application: Application, compared: Comparison, installed: Rendering) -> Iterator[str]:
    name, first, found = application.name, compared.first, list(compared.differences())
    if found:
        yield (
            f"{name}: Argo CD leaves these as they are in the cluster, so no change of values reaches them: "
            f"{listing(dict.fromkeys(str(each.as_kept()) for each in found), 20)}. Change them there."
        )
    lost = {e.ref for e in found if e.is_generated and e.ref.is_secret}
    lost |= {each.ref for each in found if _has_placeholder(each.ref, first.objects[each.ref])}
    if lost:
        yield (
            f"{name}: the cluster has the only copy of the secrets in {listing(map(str, sorted(lost)))}. Back that up: "
            f"if it is deleted, Argo CD makes it again with newly generated values, or with `{PLACEHOLDER}`."
        )
    if hooks := [str(ref) for ref, each in first.hooks.items() if hook_events(each) & _AT_EVERY_SYNC]:
        yield (
            f"{name}: no hook runs in the handover, but every later sync runs these, the install hooks too: "
            f"{listing(hooks)}. Check that they can run again."
        )
    if hooks := [str(ref) for ref, each in first.hooks.items() if hook_events(each) & _AT_DELETION]:
        yield f"{name}: deleting the Application runs {listing(hooks)}, even with no cascade. A rollback does not."
    if crds := [ref.name for ref in first.objects if ref.is_crd and ref not in installed.objects]:
        yield f"{name}: Helm never upgraded the CRDs {listing(crds)}. Argo CD will, with each new version of the chart."
    if left := [str(ref) for ref in installed.objects if ref not in first.objects]:
        yield f"{name}: Argo CD does not render {listing(left)}, which will be left running with no owner."
    fewer = [
        f"{ref}: {spelt(path)}"
        for ref, each in installed.objects.items()
        for path in (differences(each, first.objects[ref]) if ref in first.objects else ())
        if not touches(path, [other.path for other in found if other.ref == ref])
        and not touches(path, list(differences(each, compared.live[ref])))
    ]
    if fewer:
        yield f"{name}: Helm set these and the Application does not, so they are left with no owner: {listing(fewer)}."
