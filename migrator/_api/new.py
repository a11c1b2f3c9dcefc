"""The `new` command."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from migrator._api.audit import Examination, Named, Places, examined, read_accepted
from migrator._audit.cases import Cure, Forget, HandOverGroup, HandOverRelease, HandOverService, RepairCanary
from migrator._audit.claims import TERRAFORM, Claim
from migrator._audit.outline import Drafter, Outline
from migrator._audit.playbook_text import playbook_text
from migrator._errors import BlockedError, PlaybookError
from migrator._files import write_atomically
from migrator._handovers.security_group.in_pulumi import MOVABLE_GROUPS
from migrator._report.audit import Draft
from migrator._report.model import Event
from migrator._words import did_you_mean

_KINDS: dict[str, type[Cure]] = {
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
    text = playbook_text(Outline(outline.name, outline.purpose, outline.steps, reasons), expand)
    path = Path(output or f"{outline.name}.yaml")
    _refuse_overwriting(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text.encode())
    return Draft(str(path), text, reasons)


def _refuse_overwriting(path: str | os.PathLike[str] | None) -> None:
    if path is not None and os.path.lexists(path):
        raise PlaybookError(f"{path} exists, and is not overwritten", "Delete it, or give another --output.")


def _claim(cure: Cure) -> Claim:
    if isinstance(cure, HandOverService):
        return cure.service.claim
    return (
        cure.group if isinstance(cure, HandOverGroup) else cure.canary if isinstance(cure, RepairCanary) else cure.claim
    )


def _names(cure: Cure) -> set[str]:
    claim = _claim(cure)
    more = [str(cure.service.id), cure.service.id.name] if isinstance(cure, HandOverService) else []
    more += [claim.id.partition("/")[2]] * isinstance(cure, HandOverRelease)
    return {claim.address, claim.id, claim.arn, claim.label.partition(" ")[2], *more} - {""}


def _open_cures(found: Examination) -> dict[Cure, str]:
    """Those of conflicts that are not accepted, each with the id of its first finding."""
    accepted = read_accepted(None)
    cases = [each for each in found.cases if each.finding.severity == "conflict" and each.finding.id not in accepted]
    return dict(reversed({each.cure: each.finding.id for each in reversed(cases) if each.cure}.items()))


def _choose(found: Examination, what: str | None, resource: str | None) -> list[Cure]:
    by_id = {each.finding.id: each for each in found.cases}
    if what in by_id:
        if not (cure := by_id[what].cure):
            raise BlockedError(f"no playbook cures {what}", by_id[what].finding.remedy)
        return [cure]
    if what and what not in _KINDS:
        raise _nothing(
            found, f"{what} is neither a finding nor a kind of handover", did_you_mean(what, [*_KINDS, *by_id])
        )
    ids = _open_cures(found)
    conflicts = [each for each in ids if not what or isinstance(each, _KINDS[what])]
    cures = conflicts + _others(found, what, conflicts) if resource or (what and not conflicts) else conflicts
    chosen = [each for each in cures if not resource or resource in _names(each)]
    if resource and not chosen:
        known = [name for each in cures for name in _names(each)]
        raise _nothing(found, f"there is no {resource} to hand over", did_you_mean(resource, known))
    if not chosen:
        problem = f"there is nothing for {what} here" if what else "the audit finds no conflict that a playbook cures"
        raise _nothing(found, problem, f"Name a finding of `migrate audit`, or one of {', '.join(_KINDS)}.")
    is_one_root = (
        all(isinstance(each, HandOverService) and each in ids for each in chosen)
        or all(isinstance(each, HandOverRelease) for each in chosen)
    ) and len({_claim(each).holder for each in chosen}) == 1
    if len(chosen) > 1 and not is_one_root:
        raise PlaybookError(
            "there is more than one thing to write a playbook for",
            "Name a finding, or narrow it down with --resource, --terraform or --pulumi.",
            details=[" ".join(filter(None, [ids.get(each), _described(each)])) for each in chosen[:30]],
        )
    return chosen


def _described(cure: Cure) -> str:
    return str(_claim(cure)) + (f", to {cure.root}" if isinstance(cure, HandOverGroup) else "")


def _others(found: Examination, what: str | None, conflicts: Sequence[Cure]) -> list[Cure]:
    """What could be handed over, though it is in no conflict."""
    claims, taken = found.claims, {_claim(each) for each in conflicts}
    roots = [each.holder for each in found.readings if each.holder and each.holder.tool == TERRAFORM]
    cures: list[Cure] = [HandOverService(each) for each in claims.managed]
    cures += dict.fromkeys(each.cure for each in found.cases if isinstance(each.cure, HandOverRelease))
    cures += [HandOverGroup(each, root) for each in claims.resources if each.type in MOVABLE_GROUPS for root in roots]
    return [each for each in cures if _claim(each) not in taken and (not what or isinstance(each, _KINDS[what]))]


def _nothing(found: Examination, problem: str, remedy: str) -> PlaybookError:
    unread = [
        f"not read: {each.tool} {each.name}: {each.problem.splitlines()[0]}" for each in found.sources if each.problem
    ]
    return PlaybookError(problem, remedy, details=[*map(found.run.secrets.redact, unread)])


def _outline(
    found: Examination, cures: Sequence[Cure], folder: Path, own_settings: bool | None, alone: bool
) -> Outline:
    drafter, cure = Drafter(found.run, found.claims, found.live, folder), cures[0]
    if isinstance(cure, HandOverRelease):
        return drafter.of_releases([each for each in cures if isinstance(each, HandOverRelease)])
    if isinstance(cure, HandOverService):
        # Another service of the root that is in conflict would block the plan.
        others = [
            each.service
            for each in _open_cures(found)
            if isinstance(each, HandOverService) and each != cure and _claim(each).holder == _claim(cure).holder
        ]
        return drafter.of_services(
            [cure.service, *([] if alone else others)], own_settings, leave=alone and bool(others)
        )
    if isinstance(cure, HandOverGroup):
        return drafter.of_group(cure)
    return drafter.of_forgetting(cure) if isinstance(cure, Forget) else drafter.of_canary(cure)
