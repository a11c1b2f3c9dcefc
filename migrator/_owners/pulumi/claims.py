"""What a Pulumi stack claims."""

from migrator._audit.claims import (
    Claim,
    Claims,
    ExclusiveRules,
    HeldCanary,
    Holder,
    InlineRules,
    StandaloneRule,
    traits,
)
from migrator._handovers.security_group.in_pulumi import (
    EXCLUSIVE,
    GROUPS,
    RULES,
    exclusive_group,
    inline_directions,
    standalone_rules,
)
from migrator._owners.pulumi.canary.diagnosis import CANARY
from migrator._owners.pulumi.state import Resource, State, label_of
from migrator._owners.terraform.claims import sole
from migrator._system.aws import Arn


def pulumi_claims(holder: Holder, state: State) -> Claims:
    ours = [each for each in state.resources.values() if each.id and each.type.startswith(("aws:", "aws-native:"))]
    arns = {each.urn: arn for each in ours if (arn := Arn.parse(_arn(each)))}
    account, region = sole({arn.account for arn in arns.values()}), sole({arn.region for arn in arns.values()})
    whole = {}
    for each in ours:
        arn, own = arns.get(each.urn), each.outputs.get("region")
        place = (arn and arn.account) or account, (arn and arn.region) or (own if isinstance(own, str) else region)
        whole[each.urn] = Claim(
            holder,
            each.urn,
            each.type,
            each.id,
            _arn(each) if arn else "",
            *place,
            label_of(each.urn),
            **traits(each.outputs),
        )
    found = Claims(list(whole.values()))
    for each in ours:
        if each.type in GROUPS:
            found.inline += [InlineRules(whole[each.urn], way) for way in inline_directions(each)]
        elif each.type in RULES:
            found.standalone += [StandaloneRule(whole[each.urn], rule) for rule in standalone_rules(each)]
        elif each.type == EXCLUSIVE:
            lists = (each.inputs.get(name) or [] for name in ("ingressRuleIds", "egressRuleIds"))
            found.exclusive.append(ExclusiveRules.of(whole[each.urn], exclusive_group(each), *lists))
        elif each.type == CANARY:
            found.canaries.append(HeldCanary(whole[each.urn], each.failed_to_start))
    return found


def _arn(resource: Resource) -> str:
    arn = resource.outputs.get("arn")
    return arn if isinstance(arn, str) else resource.id
