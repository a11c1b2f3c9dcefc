"""A blue/green deploy also switches a load balancer's listener, which Terraform may think its own."""

from collections.abc import Iterator

from migrator._handovers.ecs.methods import Handover
from migrator._hcl.edits import is_covered
from migrator._hcl.overrides import ignored_by
from migrator._owners.terraform.editor.locator import Locator
from migrator._owners.terraform.state import State
from migrator._resources.ecs import Service
from migrator._resources.types import DEPLOYMENT_GROUP, TRAFFIC_ATTRIBUTES
from migrator._secrets import strings_in


def traffic_warnings(places: Locator, handover: Handover) -> Iterator[str]:
    live = handover.live
    if not live.switches_traffic:
        return
    if live.controller == "ECS":
        yield f"{live.id}: deploy with an ecspresso later than 2.5, since older ones do not know ECS's own blue/green."
    held = [each.attributes.get("load_balancer") for each in places.held(handover.managed.address)]
    groups = {text for text in strings_in([held, live.described.get("loadBalancers")]) if ":targetgroup/" in text}
    for kind, attribute in TRAFFIC_ATTRIBUTES.items():
        for each in places.state.managed(kind):
            is_ignored = is_covered(attribute, ignored_by(places.declarations(each.address)))
            if groups & set(strings_in(each.attributes.get(attribute))) and not is_ignored:
                yield (
                    f"{live.id}: each deploy switches {each.address} to the other target group, and Terraform would "
                    f"switch it back to one without tasks. Add `{attribute}` to its `ignore_changes`."
                )


def deployment_group(state: State, service: Service) -> dict[str, str]:
    """Where the state has it. Else ecspresso searches all of the account's."""
    for each in state.managed(DEPLOYMENT_GROUP.terraform):
        targets = [(e.get("cluster_name"), e.get("service_name")) for e in each.attributes.get("ecs_service") or []]
        if (service.id.cluster, service.id.name) in targets:
            names = {"application_name": "app_name", "deployment_group_name": "deployment_group_name"}
            return {ours: each.attributes[theirs] for ours, theirs in names.items()}
    return {}
