"""Works out the Application that renders what Helm has installed."""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from migrator._handovers.helm.diff import Comparison, Difference
from migrator._handovers.helm.renderer import Renderer
from migrator._handovers.helm.secrecy import Secrecy, integer_paths
from migrator._hcl.diff import new_file_diff
from migrator._owners.argocd.api import RESPECT_IGNORED, Application
from migrator._owners.helm.chart import Rendering
from migrator._owners.helm.records import Record
from migrator._owners.helm.values import replaced, with_placeholders
from migrator._owners.terraform.state import Instance
from migrator._system import go_yaml
from migrator._system.kubernetes import Kubernetes
from migrator._system.kubernetes_objects import Field, Object, Ref, spelt, touches, value_at, varying
from migrator.sdk import BlockedError

# From here on, Go prints a float with an exponent.
_LARGE = 1_000_000
# A client-side apply keeps a copy of the object in an annotation, which holds no more.
_LARGEST_APPLIED = 250_000
_COUNT = ("spec", "replicas")
_SECRET = "made from a secret value"
_FREED = "(only in the file)"
_TO_UNFREEZE = "To let Argo CD manage it, have the chart read the secret from an existing Secret."


@dataclass(frozen=True)
class Draft:
    application: Application
    text: str
    # The diff for a report, which more people read than the file: without the values that `plain_values` has freed.
    shown: str
    # Why each field is left to the cluster, and the like.
    notes: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class Drafter:
    record: Record
    instance: Instance
    # The Application's name, project, destination and chart.
    outline: Application
    secrecy: Secrecy
    renderer: Renderer
    cluster: Kubernetes

    @cached_property
    def _installed(self) -> Rendering:
        return self.record.installed(self.cluster)

    def draft(self, keeps_drift: bool) -> Draft:
        autoscaled, warnings = _autoscaled(self.cluster, self.record.namespace), []
        values = with_placeholders(self.record.values, self.secrecy.hidden)
        integers = self._integers_that_matter(values)
        skips_crds = bool(self.instance.attributes.get("skip_crds"))
        if not skips_crds and (stale := self._stale_crds(self.renderer.compare(self._application(values, integers)))):
            skips_crds = True
            warnings.append(
                f"{self.outline.name}: the cluster's {', '.join(stale)} is not the chart's, so the Application "
                "has `skipCrds`. Take that out when Argo CD is to upgrade the CRDs."
            )
        application = self._application(values, integers, skips_crds)
        compared = self.renderer.compare(application)
        real = compared.first
        if self.secrecy.hidden:
            real = self.renderer.render(self._application(self.record.values, integers, skips_crds), is_secret=True)
        reasons = {each: self._why(each, application, compared.first, real) for each in compared.differences()}
        # Whatever the count is at this moment.
        reasons |= {
            Difference(ref, _COUNT, False): "set by an autoscaler"
            for ref, each in compared.first.objects.items()
            if (ref.kind, ref.name) in autoscaled and value_at(each, _COUNT) is not None
        }
        kept = {each: why or "changed in the cluster" for each, why in reasons.items() if why or keeps_drift}
        options = [RESPECT_IGNORED] if kept else []
        if any(len(json.dumps(each)) > _LARGEST_APPLIED for each in compared.first.objects.values()):
            options.append("ServerSideApply=true")
        application.spec.update({"ignoreDifferences": compared.entries(list(kept))} if kept else {})
        application.spec.update({"syncPolicy": {"syncOptions": options}} if options else {})
        notes = [
            f"The value {spelt(path)} is secret, so this has a placeholder for it." for path in self.secrecy.hidden
        ]
        secret = [each for each, why in kept.items() if why == _SECRET]
        causes = self._causes(secret, compared.first, lambda given: self._application(given, integers, skips_crds))
        for each, why in kept.items():
            note = f"{each} is {why}{causes.get(each, '')}."
            if extent := compared.extent(each):
                note += f" Argo CD ignores {extent}, so no change of values reaches any of it."
            notes.append(note)
            if why == _SECRET and (extent or not (each.ref.is_secret or "annotations" in each.path)):
                warnings.append(f"{application.name}: {note} {_TO_UNFREEZE}")
        masked = self._application(replaced(values, dict.fromkeys(self.secrecy.freed, _FREED)), integers, skips_crds)
        reported = Application(application.data | {"spec": application.spec | masked.spec})
        text, shown = _with_notes(application, notes), new_file_diff(_with_notes(reported, notes))
        return Draft(application, text, shown, notes, warnings)

    def _causes(
        self, fields: Collection[Difference], rendered: Rendering, application: Callable[[Object], Application]
    ) -> dict[Difference, str]:
        """Which secret values each field is made from, found by putting them back one at a time."""
        found = {each: list[Field]() for each in fields}
        for path in self.secrecy.hidden if fields else ():
            values = with_placeholders(self.record.values, [each for each in self.secrecy.hidden if each != path])
            with suppress(BlockedError):
                objects = self.renderer.render(application(values), is_secret=True).objects
                for each in fields:
                    if touches(each.path, varying(rendered.objects[each.ref], objects.get(each.ref))):
                        found[each].append(path)
        return {each: f" ({', '.join(map(spelt, paths or self.secrecy.hidden))})" for each, paths in found.items()}

    def _application(self, values: Object, integers: Collection[Field], skips_crds: bool = False) -> Application:
        skips_crds = skips_crds or bool(self.instance.attributes.get("skip_crds"))
        helm = {"releaseName": self.record.name} | ({"skipCrds": True} if skips_crds else {})
        chart = self.outline.sources[0] | {"helm": helm | helm_settings(values, integers)}
        kind = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}
        return Application({**kind, **self.outline.data, "spec": self.outline.spec | {"source": chart}})

    def _integers_that_matter(self, values: Object) -> list[Field]:
        """Parameters are awkward to edit, so small numbers stay among the values if they render the same there."""
        every = [each for each in integer_paths(self.record.values, self.instance) if each not in self.secrecy.hidden]
        large = [each for each in every if abs(value_at(values, each)) >= _LARGE]
        if large == every:
            return every
        try:
            first, second = self.renderer.twice(self._application(values, large))
        except BlockedError:
            return every
        exact = self.renderer.render(self._application(values, every))
        return every if any(_lasting_differences(first, second, exact)) else large

    def _stale_crds(self, compared: Comparison) -> list[str]:
        """Those of the chart's `crds` folder, which Helm installs once and never looks at again."""
        differing = {each.ref for each in compared.differences()} | (
            compared.first.objects.keys() - compared.live.keys()
        )
        return sorted(str(ref) for ref in differing if ref.is_crd and ref not in self._installed.objects)

    def _why(self, found: Difference, application: Application, rendered: Rendering, real: Rendering) -> str:
        """Why it is right to leave a field to the cluster. Empty if it is not known to be."""
        wanted = rendered.objects[found.ref]
        if found.is_generated:
            return "generated by the chart"
        if touches(found.path, varying(wanted, real.objects.get(found.ref))):
            return _SECRET
        if value_at(wanted, found.path) == "" or (found.path == ("rules",) and "aggregationRule" in wanted):
            return "filled in by the cluster"
        is_helms = found.path[-1] != "image" and touches(
            found.path, varying(wanted, self._installed.objects.get(found.ref))
        )
        if is_helms and not self.instance.attributes.get("postrender") and self.renderer.uses_live_data(application):
            return "looked up by the chart, which Argo CD cannot do"
        return ""


def helm_settings(values: Object, integers: Collection[Field]) -> Object:
    """For an Application's `helm`. The `values` text keeps nulls, which `valuesObject` loses."""
    copy = json.loads(json.dumps(values))
    parameters = [{"name": spelt(path), "value": str(value_at(values, path))} for path in integers]
    for path in (each for each in integers if all(isinstance(part, str) for part in each)):
        del value_at(copy, path[:-1])[path[-1]]
    return ({"parameters": parameters} if parameters else {}) | ({"values": go_yaml.dump(copy)} if copy else {})


def _autoscaled(cluster: Kubernetes, namespace: str) -> set[tuple[str, str]]:
    with suppress(BlockedError):
        scalers = cluster.items(f"/apis/autoscaling/v1/namespaces/{namespace}/horizontalpodautoscalers")
        return {(each["kind"], each["name"]) for each in (scaler["spec"]["scaleTargetRef"] for scaler in scalers)}
    return set()


def _with_notes(application: Application, notes: list[str]) -> str:
    lines = go_yaml.dump(application.data).splitlines(keepends=True)
    if "  ignoreDifferences:\n" in lines:
        at = lines.index("  ignoreDifferences:\n")
        lines[at:at] = [f"  # {each if each.isprintable() else ascii(each)}\n" for each in notes]
    return "".join(lines)


def _lasting_differences(first: Rendering, second: Rendering, other: Rendering) -> Iterator[Ref]:
    one, again, theirs = ({**each.objects, **each.hooks} for each in (first, second, other))
    for ref in one.keys() | theirs.keys():
        generated = varying(one.get(ref), again.get(ref))
        if any(not touches(path, generated) for path in varying(one.get(ref), theirs.get(ref))):
            yield ref
