"""Puts a handover together from what AWS, the stack and the root hold, before anything has changed."""

from collections import Counter
from collections.abc import Iterator, Sequence

from migrator._errors import BlockedError
from migrator._steps.security_group import ownership
from migrator._steps.security_group.handover import Group, Handover, side
from migrator._steps.security_group.in_pulumi import Claims
from migrator._steps.security_group.in_terraform import Estate
from migrator._steps.security_group.inputs import Request
from migrator._tools.ec2 import Ec2
from migrator._tools.pulumi.state import label_of
from migrator._words import listing

_USUAL_QUOTA = 60


class Discovery:
    def __init__(self, request: Request, ids: Sequence[str], claims: Claims, estate: Estate, ec2: Ec2) -> None:
        self._request = request
        self._ids = ids
        self._claims = claims
        self._estate = estate
        self._ec2 = ec2
        self._groups = ec2.groups()
        self._live = ec2.rules_around(ids, self._groups)
        self.notes: list[str] = []
        self.warnings: list[str] = []

    def handover(self, region: str, account: str) -> Handover:
        request, claims = self._request, self._claims
        groups = [self._group(index) for index in range(len(self._ids))]
        rules, left = ownership.sort_rules(self._ids, self._live, claims, self._estate)
        taken = {each.id for each in rules}
        choice = request.missing_rules or ("block" if request.strategy == "adopt" else "restore")
        rules += ownership.missing_rules(self._live, claims, choice)
        sides = {side(each.rule) for each in rules}
        handover = Handover(
            strategy=request.strategy,
            style=request.rules,
            region=region,
            account=account,
            groups=groups,
            rules=sorted(rules, key=lambda each: each.rule),
            shared=sorted(sides & {side(each.rule) for each in self._live if each.id not in taken}),
            staying={key: name for key, name in claims.staying.items() if key in sides},
            inline=sorted({side(each.rule) for each in rules if self._estate.keeps_inline(each.rule)}),
            add_default_tags=request.add_default_tags,
            resources={each.urn: each.id for each in claims.resources},
            users={
                each.urn: sorted({name for group in self._ids for name in each.mentions(group)})
                for each in claims.users
            },
        )
        self._mind_users(handover, left)
        self.warnings += self._cautions(handover)
        return handover

    def _group(self, index: int) -> Group:
        request, group_id = self._request, self._ids[index]
        given, address = request.group[index], request.address[index]
        if not (group := self._groups.get(group_id)):
            raise BlockedError(
                f"AWS has no security group {group_id}", "Check the id, the region and the account.", about=given
            )
        if group.name == "default":
            raise BlockedError(f"{group_id} is its VPC's default group", "Manage it with `aws_default_security_group`.")
        holder, occupant = self._estate.hosts.get(group_id), self._estate.state.instances.get(address)
        if holder and (request.strategy == "replace" or holder.address != address):
            raise BlockedError(
                f"Terraform holds {group_id} already, as {holder.address}", "Adopt it under that address."
            )
        if occupant and not holder:
            raise BlockedError(
                f"{address} is another group, {occupant.attributes['id']}", "Choose a free address.", about=address
            )
        ownership.require_safe_description(group.description, group_id)
        name = address.partition(".")[2].replace("_", "-")
        name = name if name.isascii() and not name.startswith("sg-") else group.name
        is_taken = any((each.vpc, each.name.lower()) == (group.vpc, name.lower()) for each in self._groups.values())
        return Group(
            given=given,
            id=group_id,
            name=group.name,
            description=group.description,
            vpc=group.vpc,
            address=address,
            config_key=request.config_key[index] if request.config_key else "",
            new_name=name + "-" * is_taken if request.strategy == "replace" else "",
            **ownership.safe_tags(group.tags, self._claims, group_id),
        )

    def _mind_users(self, handover: Handover, rules_left: Sequence[str]) -> None:
        users, unsearched = self._ec2.users(self._ids)
        outside = [
            *ownership.users_in_terraform(self._ids, self._estate),
            *map(str, ownership.strangers(users, self._claims)),
        ]
        self.notes.append(
            f"used by {listing([*sorted(map(label_of, handover.users)), *outside], most=20) or 'nothing'}"
        )
        self.notes += [f"left as it is: {line}" for line in rules_left]
        self.warnings += unsearched
        if handover.strategy == "adopt":
            return
        searched = {self._groups[each.rule.group].vpc for each in self._live}
        outside += [f"a rule in the peered {vpc}" for vpc in sorted(self._ec2.referring_vpcs(self._ids) - searched)]
        companions = [each.rule for each in handover.rules if not {each.rule.group, each.rule.peer} & set(self._ids)]
        outside += [f"{rule}, which is one resource with a rule that names the group" for rule in companions]
        if rules_left or outside:
            raise BlockedError(
                f"{listing(self._ids)} is used by what this run cannot move to a new group",
                "Use `strategy: adopt`, which keeps the id. Or have their owners move these first.",
                details=[*rules_left, *outside],
            )

    def _cautions(self, handover: Handover) -> Iterator[str]:
        ids, rules = self._ids, [each.rule for each in handover.rules]
        by_hand = [str(each.rule) for each in handover.rules if each.by_hand and each.rule.group in ids]
        if by_hand and self._claims.resources:
            yield f"Terraform takes rules that the stack did not make. Their maker must let go: {listing(by_hand)}."
        if missing := [f"{each.rule} on {each.rule.group}" for each in handover.rules if not each.id]:
            yield f"Terraform will create rules that Pulumi holds and AWS lacks: {listing(missing)}."
        if foreign := sorted({rule.group for rule in rules} - {*ids, *self._estate.hosts}):
            yield f"The root lacks {listing(foreign)}. If its owner uses inline rules, it will revoke standalone ones."
        if hidden := [key for each in (*handover.groups, *handover.rules) for key in each.hidden_tags]:
            yield f"These tags may be secret, and are left out of the code: {listing(dict.fromkeys(hidden))}."
        if handover.strategy == "adopt":
            return
        if linked := sorted({rule.group for rule in rules if rule.group in ids and rule.peer in ids}):
            yield f"{listing(linked)} has a rule for a replaced group. It does not span old and new while users move."
        sizes = Counter(map(side, [*(each.rule for each in self._live), *(r for r in rules if r.group not in ids)]))
        if full := [name for name, size in sizes.items() if size > _USUAL_QUOTA]:
            yield f"With rules for both groups, these pass the usual quota of {_USUAL_QUOTA}: {listing(full)}."
