"""The `new` command."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from migrator._api.audit import Examination, Named, Places, examined, read_accepted
from migrator._audit.cases import Forget, HandOverGroup, HandOverRelease, HandOverService, Remediation
from migrator._audit.claims import PULUMI, TERRAFORM
from migrator._audit.outline import Drafter, Outline
from migrator._audit.playbook_text import playbook_text
from migrator._errors import BlockedError, PlaybookError
from migrator._files import write_atomically
from migrator._report.audit import Draft
from migrator._report.model import Event
from migrator._resources.types import SECURITY_GROUP
from migrator._words import did_you_mean

_KINDS: dict[str, type[Remediation]] = {
    "ecs-to-ecspresso": HandOverService,
    "security-group-to-terraform": HandOverGroup,
    "helm-to-argocd": HandOverRelease,
}


def new(
    what: str | None = None,
    *,
    resource: str | None = None,
    output: str | os.PathLike[str] | None = None,
    expand: bool = False,
    own_settings: bool | None = None,
    terraform: Places = (),
    pulumi: Places = (),
    ecspresso: Places = (),
    argocd: str | Iterable[str] = (),
    on_event: Callable[[Event], None] | None = None,
) -> Draft:
    """Write a playbook for a finding's id, or a kind of handover; by default, for the one conflict with a cure."""
    if output is not None and Path(output).suffix not in (".yaml", ".yml"):
        raise PlaybookError(f"{output} is not the name of a playbook", "End it in .yaml.")
    if what == "move-state":
        raise PlaybookError(
            "a move of state is not written for you, since nothing here says where it is to go",
            "It takes one step, with `terraform` and `to`: see `migrate steps move-state`.",
        )
    _refuse_overwriting(output)
    folder = Path(output).absolute().parent.resolve() if output else Path.cwd()
    with examined(Named.of(terraform, pulumi, ecspresso, argocd), on_event) as found:
        outline = _outline(found, _choose(found, what, resource), folder, own_settings, alone=resource is not None)
        reasons = [*map(found.run.secrets.redact, outline.reasons)]
    text = playbook_text(replace(outline, reasons=reasons), expand)
    path = Path(output or f"{outline.name}.yaml")
    _refuse_overwriting(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text.encode())
    return Draft(str(path), text, reasons)


def _refuse_overwriting(path: str | os.PathLike[str] | None) -> None:
    if path is not None and os.path.lexists(path):
        raise PlaybookError(f"{path} exists, and is not overwritten", "Delete it, or give another --output.")


def _names(remediation: Remediation) -> set[str]:
    claim, more = remediation.claim, []
    if isinstance(remediation, HandOverService):
        more = [str(remediation.service.id), remediation.service.id.name]
    elif isinstance(remediation, HandOverRelease):
        more = [claim.id.partition("/")[2]]
    return {claim.address, claim.id, claim.arn, claim.label.partition(" ")[2], *more} - {""}


def _open_remediations(found: Examination) -> dict[Remediation, str]:
    """Those of conflicts that are not accepted, each with the id of its first finding."""
    accepted = read_accepted(None)
    cases = [each for each in found.cases if each.finding.severity == "conflict" and each.finding.id not in accepted]
    return dict(reversed({each.remediation: each.finding.id for each in reversed(cases) if each.remediation}.items()))


def _choose(found: Examination, what: str | None, resource: str | None) -> list[Remediation]:
    by_id = {each.finding.id: each for each in found.cases}
    if what in by_id:
        if not (remediation := by_id[what].remediation):
            raise BlockedError(f"no playbook cures {what}", by_id[what].finding.remedy)
        return [remediation]
    if what and what not in _KINDS:
        raise _nothing(
            found, f"{what} is neither a finding nor a kind of handover", did_you_mean(what, [*_KINDS, *by_id])
        )
    ids = _open_remediations(found)
    conflicts = [each for each in ids if not what or isinstance(each, _KINDS[what])]
    offered = conflicts + _others(found, what, conflicts) if resource or (what and not conflicts) else conflicts
    chosen = [each for each in offered if not resource or resource in _names(each)]
    if resource and not chosen:
        known = [name for each in offered for name in _names(each)]
        raise _nothing(found, f"there is no {resource} to hand over", did_you_mean(resource, known))
    if not chosen:
        problem = f"there is nothing for {what} here" if what else "the audit finds no conflict that a playbook cures"
        raise _nothing(found, problem, f"Name a finding of `migrate audit`, or one of {', '.join(_KINDS)}.")
    is_one_root = (
        all(isinstance(each, HandOverService) and each in ids for each in chosen)
        or all(isinstance(each, HandOverRelease) for each in chosen)
    ) and len({each.claim.owner for each in chosen}) == 1
    if len(chosen) > 1 and not is_one_root:
        raise PlaybookError(
            "there is more than one thing to write a playbook for",
            "Name a finding, or narrow it down with --resource, --terraform or --pulumi.",
            details=[" ".join(filter(None, [ids.get(each), _described(each)])) for each in chosen[:30]],
        )
    return chosen


def _described(remediation: Remediation) -> str:
    return str(remediation.claim) + (f", to {remediation.root}" if isinstance(remediation, HandOverGroup) else "")


def _others(found: Examination, what: str | None, conflicts: Sequence[Remediation]) -> list[Remediation]:
    """What could be handed over, though it is in no conflict."""
    claims, taken = found.claims, {each.claim for each in conflicts}
    roots = [each.owner for each in found.readings if each.owner and each.owner.tool == TERRAFORM]
    offered: list[Remediation] = [HandOverService(each) for each in claims.managed]
    offered += dict.fromkeys(each.remediation for each in found.cases if isinstance(each.remediation, HandOverRelease))
    groups = [each for each in claims.resources if each.owner.tool == PULUMI and each.type in SECURITY_GROUP.pulumi]
    offered += [HandOverGroup(each, root) for each in groups for root in roots]
    return [each for each in offered if each.claim not in taken and (not what or isinstance(each, _KINDS[what]))]


def _nothing(found: Examination, problem: str, remedy: str) -> PlaybookError:
    unread = [
        f"not read: {each.tool} {each.name}: {each.problem.splitlines()[0]}" for each in found.sources if each.problem
    ]
    return PlaybookError(problem, remedy, details=[*map(found.run.secrets.redact, unread)])


def _outline(
    found: Examination, chosen: Sequence[Remediation], folder: Path, own_settings: bool | None, alone: bool
) -> Outline:
    drafter, remediation = Drafter(found.run, found.claims, found.live, folder), chosen[0]
    if isinstance(remediation, HandOverRelease):
        return drafter.of_releases([each for each in chosen if isinstance(each, HandOverRelease)])
    if isinstance(remediation, HandOverService):
        # Another service of the root that is in conflict would block the plan.
        others = [
            each.service
            for each in _open_remediations(found)
            if isinstance(each, HandOverService) and each != remediation and each.claim.owner == remediation.claim.owner
        ]
        return drafter.of_services(
            [remediation.service, *([] if alone else others)], own_settings, leave=alone and bool(others)
        )
    if isinstance(remediation, HandOverGroup):
        return drafter.of_group(remediation)
    return drafter.of_forgetting(remediation) if isinstance(remediation, Forget) else drafter.of_canary(remediation)
