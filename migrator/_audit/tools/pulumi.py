"""What a Pulumi stack claims, with the rules of its security groups."""

from migrator._audit.claims import (
    PULUMI,
    Claims,
    ExclusiveRules,
    HeldCanary,
    InlineRules,
    OwnerId,
    Reading,
    StandaloneRule,
    owned,
)
from migrator._owners.pulumi.owner import PulumiOwner
from migrator._owners.pulumi.security_groups import exclusive_group, inline_directions, standalone_rules
from migrator._owners.pulumi.stack import open_stack
from migrator._report.audit import AuditedSource
from migrator._resources.types import CANARY, EXCLUSIVE_RULES, GROUP_TYPES, RULE_TYPES, is_of_aws
from migrator.sdk import Run


def read_stack(run: Run, pulumi: PulumiOwner) -> Reading:
    owner = OwnerId(PULUMI, pulumi.label(run), pulumi.pulumi.dir, pulumi.pulumi.stack)
    found = Claims(owned(owner, (each for each in pulumi.claims(run) if is_of_aws(each.type))))
    state = open_stack(run, pulumi.pulumi).state()
    for claim in found.resources:
        each = state.resources[claim.address]
        if each.type in GROUP_TYPES:
            found.inline += [InlineRules(claim, way) for way in inline_directions(each)]
        elif each.type in RULE_TYPES:
            found.standalone += [StandaloneRule(claim, rule) for rule in standalone_rules(each)]
        elif each.type in EXCLUSIVE_RULES.pulumi:
            lists = (each.inputs.get(name) or [] for name in ("ingressRuleIds", "egressRuleIds"))
            found.exclusive.append(ExclusiveRules.of(claim, exclusive_group(each), *lists))
        elif each.type in CANARY.pulumi:
            found.canaries.append(HeldCanary(claim, each.failed_to_start))
    # One stack has up to three names, and those of two organisations can have the same URNs.
    place = f"{top.urn} {top.entry.get('created') or owner.name}" if (top := state.root) else ""
    return Reading(AuditedSource(PULUMI, owner.label, len(found.resources)), found, place)
