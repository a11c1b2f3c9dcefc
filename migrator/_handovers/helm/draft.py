"""Works out the Application that renders what Helm has installed."""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from migrator._handovers.helm.diff import Comparison, Difference
from migrator._handovers.helm.renderer import Renderer
from migrator._hcl.diff import new_file_diff
from migrator._owners.argocd.api import RESPECT_IGNORED, Application
from migrator._owners.helm.chart import Rendering
from migrator._owners.helm.records import Record
from migrator._owners.helm.values import helm_settings, replaced, with_placeholders
from migrator._system import go_yaml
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
class Source:
    """A release, and where its Application belongs."""

    record: Record
    installed: Rendering
    # Its name, project, destination and chart.
    outline: Application
    hidden: list[Field]
    freed: list[Field]
    integers: list[Field]
    # Whether something other than the chart has shaped its objects.
    is_post_rendered: bool
    skips_crds: bool
    autoscaled: Collection[tuple[str, str]]


@dataclass(frozen=True)
class Draft:
    application: Application
    # The same for a report, which more people read than the file: without the values that `plain_values` has freed.
    reported: Application
    # Why each field is left to the cluster, and the like.
    notes: list[str]
    warnings: list[str]

    def text(self) -> str:
        return self._with_notes(self.application)

    def shown(self) -> str:
        return new_file_diff(self._with_notes(self.reported))

    def _with_notes(self, application: Application) -> str:
        lines = go_yaml.dump(application.data).splitlines(keepends=True)
        if "  ignoreDifferences:\n" in lines:
            at = lines.index("  ignoreDifferences:\n")
            lines[at:at] = [f"  # {each if each.isprintable() else ascii(each)}\n" for each in self.notes]
        return "".join(lines)


class Drafter:
    def __init__(self, source: Source, renderer: Renderer, compare: Callable[[Application], Comparison]) -> None:
        self._source = source
        self._renderer = renderer
        self._compare = compare

    def draft(self, keeps_drift: bool) -> Draft:
        source, warnings = self._source, []
        values = with_placeholders(source.record.values, source.hidden)
        integers = self._integers_that_matter(values)
        skips_crds = source.skips_crds
        if not skips_crds and (stale := self._stale_crds(self._compare(self._application(values, integers)))):
            skips_crds = True
            warnings.append(
                f"{source.outline.name}: the cluster's {', '.join(stale)} is not the chart's, so the Application "
                "has `skipCrds`. Take that out when Argo CD is to upgrade the CRDs."
            )
        application = self._application(values, integers, skips_crds)
        compared = self._compare(application)
        real = compared.first
        if source.hidden:
            real = self._renderer.render(self._application(source.record.values, integers, skips_crds), is_secret=True)
        reasons = {each: self._why(each, application, compared.first, real) for each in compared.differences()}
        # Whatever the count is at this moment.
        reasons |= {
            Difference(ref, _COUNT, False): "set by an autoscaler"
            for ref, each in compared.first.objects.items()
            if (ref.kind, ref.name) in source.autoscaled and value_at(each, _COUNT) is not None
        }
        kept = {each: why or "changed in the cluster" for each, why in reasons.items() if why or keeps_drift}
        is_large = any(len(json.dumps(each)) > _LARGEST_APPLIED for each in compared.first.objects.values())
        options = [RESPECT_IGNORED] * bool(kept) + ["ServerSideApply=true"] * is_large
        application.spec.update({"ignoreDifferences": compared.entries(list(kept))} if kept else {})
        application.spec.update({"syncPolicy": {"syncOptions": options}} if options else {})
        notes = [f"The value {spelt(path)} is secret, so this has a placeholder for it." for path in source.hidden]
        secret = [each for each, why in kept.items() if why == _SECRET]
        causes = self._causes(secret, compared.first, lambda given: self._application(given, integers, skips_crds))
        for each, why in kept.items():
            note = f"{each} is {why}{causes.get(each, '')}."
            if extent := compared.extent(each):
                note += f" Argo CD ignores {extent}, so no change of values reaches any of it."
            notes.append(note)
            if why == _SECRET and (extent or not (each.ref.is_secret or "annotations" in each.path)):
                warnings.append(f"{application.name}: {note} {_TO_UNFREEZE}")
        masked = self._application(replaced(values, dict.fromkeys(source.freed, _FREED)), integers, skips_crds)
        reported = Application(application.data | {"spec": application.spec | masked.spec})
        return Draft(application, reported, notes, warnings)

    def _causes(
        self, fields: Collection[Difference], rendered: Rendering, application: Callable[[Object], Application]
    ) -> dict[Difference, str]:
        """Which secret values each field is made from, found by putting them back one at a time."""
        source, found = self._source, {each: list[Field]() for each in fields}
        for path in source.hidden if fields else ():
            values = with_placeholders(source.record.values, [each for each in source.hidden if each != path])
            with suppress(BlockedError):
                objects = self._renderer.render(application(values), is_secret=True).objects
                for each in fields:
                    if touches(each.path, varying(rendered.objects[each.ref], objects.get(each.ref))):
                        found[each].append(path)
        return {each: f" ({', '.join(map(spelt, paths or source.hidden))})" for each, paths in found.items()}

    def _application(self, values: Object, integers: Collection[Field], skips_crds: bool = False) -> Application:
        source, record = self._source, self._source.record
        helm = {"releaseName": record.name} | ({"skipCrds": True} if skips_crds or source.skips_crds else {})
        chart = source.outline.sources[0] | {"helm": helm | helm_settings(values, integers)}
        kind = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}
        return Application({**kind, **source.outline.data, "spec": source.outline.spec | {"source": chart}})

    def _integers_that_matter(self, values: Object) -> list[Field]:
        """Parameters are awkward to edit, so small numbers stay among the values if they render the same there."""
        every = [each for each in self._source.integers if each not in self._source.hidden]
        large = [each for each in every if abs(value_at(values, each)) >= _LARGE]
        if large == every:
            return every
        try:
            first, second = self._renderer.twice(self._application(values, large))
        except BlockedError:
            return every
        exact = self._renderer.render(self._application(values, every))
        return every if any(_lasting_differences(first, second, exact)) else large

    def _stale_crds(self, compared: Comparison) -> list[str]:
        """Those of the chart's `crds` folder, which Helm installs once and never looks at again."""
        differing = {each.ref for each in compared.differences()} | (
            compared.first.objects.keys() - compared.live.keys()
        )
        return sorted(str(ref) for ref in differing if ref.is_crd and ref not in self._source.installed.objects)

    def _why(self, found: Difference, application: Application, rendered: Rendering, real: Rendering) -> str:
        """Why it is right to leave a field to the cluster. Empty if it is not known to be."""
        source, wanted = self._source, rendered.objects[found.ref]
        if found.is_generated:
            return "generated by the chart"
        if touches(found.path, varying(wanted, real.objects.get(found.ref))):
            return _SECRET
        if value_at(wanted, found.path) == "" or (found.path == ("rules",) and "aggregationRule" in wanted):
            return "filled in by the cluster"
        is_helms = found.path[-1] != "image" and touches(
            found.path, varying(wanted, source.installed.objects.get(found.ref))
        )
        if is_helms and not source.is_post_rendered and self._renderer.reads_the_moment(application):
            return "looked up by the chart, which Argo CD cannot do"
        return ""


def _lasting_differences(first: Rendering, second: Rendering, other: Rendering) -> Iterator[Ref]:
    one, again, theirs = ({**each.objects, **each.hooks} for each in (first, second, other))
    for ref in one.keys() | theirs.keys():
        generated = varying(one.get(ref), again.get(ref))
        if any(not touches(path, generated) for path in varying(one.get(ref), theirs.get(ref))):
            yield ref
