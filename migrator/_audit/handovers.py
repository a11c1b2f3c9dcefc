"""Handovers that manifests record, and that the states no longer bear out."""

from collections.abc import Collection, Iterator

from migrator._audit.cases import Case, Forget, case
from migrator._audit.claims import Claims, OwnedClaim
from migrator._files import normalised


def made_again(claims: Claims) -> Iterator[Case]:
    """After a release, the old program creates a second group under the same name, and moves its users there."""
    by_urn = {each.address: each for each in claims.resources}
    for playbook, facts in ((each.playbook, each.facts) for each in claims.handovers):
        old = {each["id"]: each for each in facts.get("groups", [])}
        for urn, old_id in facts.get("resources", {}).items() if old else ():
            if old_id in old and (again := by_urn.get(urn)) and again.id != old_id:
                yield case(
                    "undone",
                    "conflict",
                    f"security group {again.id} ({again.label})",
                    "Its handover has come undone: the old program has run since, and made the group again.",
                    identity=[again.id, again],
                    owners=[again.owner, f"the handover {playbook}"],
                    evidence=[
                        f"the manifest of {playbook} says that {old_id} went to {old[old_id]['address']}",
                        f"{again} now has {again.id}",
                    ],
                    next_runs=[
                        f"{again.owner} keeps the second group, with whatever it has moved there.",
                        "Terraform's plan shows nothing of that group, whose users its rules do not admit.",
                    ],
                    remedy="Find out what runs the old program. Then run `pulumi up` with the new one, "
                    "which deletes the second group.",
                )


def taken_back(claims: Claims, reported: Collection[OwnedClaim]) -> Iterator[Case]:
    """What a state was to forget, and has. Those that are `reported` have a finding already."""
    forgotten = {
        (normalised(each.folder / each.facts["state"]["root"]), each.facts["state"]["lineage"], name): each.playbook
        for each in claims.handovers
        for names in each.facts.get("forgotten", {}).values()
        for name in names
    }
    leaving = set(claims.leaving)
    for claim in [*claims.resources, *(each.claim for each in claims.releases)] if forgotten else ():
        state = (claim.owner.path, claim.owner.lineage)
        playbook = forgotten.get((*state, claim.arn)) or forgotten.get((*state, claim.address))
        if not playbook or claim in reported:
            continue
        is_leaving = claim in leaving
        yield case(
            "unfinished" if is_leaving else "undone",
            "warning" if is_leaving else "conflict",
            claim.arn or claim.address,
            "Its handover is not finished, or an old branch has been applied since."
            if is_leaving
            else "Its handover has come undone: Terraform has it in its code and its state again.",
            identity=[claim],
            owners=[claim.owner, f"the handover {playbook}"],
            evidence=[f"the manifest of {playbook} says that it is forgotten", f"it is {claim}"],
            next_runs=[f"{claim.owner} " + ("forgets it." if is_leaving else "sets it to what its own code says.")],
            remedy=f"Run {playbook} to its end." if is_leaving else "Have Terraform forget it again.",
            remediation=None if is_leaving else Forget(claim),
        )
