"""What a Terraform state claims, as far as its code does not ignore it."""

import json
from collections.abc import Iterator, Sequence

from migrator._audit.claims import (
    Claim,
    Claims,
    ExclusiveRules,
    HeldCanary,
    HeldRelease,
    Holder,
    InlineRules,
    ManagedService,
    StandaloneRule,
    traits,
)
from migrator._handovers.ecs.managed import Managed, replaces_deploys, services_in, tracks_unsafely
from migrator._handovers.helm.installation import RELEASE, Installation
from migrator._handovers.security_group.in_terraform import EXCLUSIVE_TYPE, RULE_TYPES, standalone_rules
from migrator._hcl.document import Block, descendants
from migrator._hcl.edits import is_covered
from migrator._hcl.evaluation import sources_of
from migrator._hcl.overrides import argument_of, ignored_by
from migrator._hcl.tree import Tree
from migrator._hcl.values import plain_string
from migrator._owners.terraform.address import Address
from migrator._owners.terraform.editor.locator import Declaration, Locator, destroys
from migrator._owners.terraform.editor.module_inputs import scope_of
from migrator._owners.terraform.plan import GROUP_TYPES
from migrator._owners.terraform.state import Instance, State
from migrator._resources.ecs import revision_name
from migrator._resources.rules import DIRECTIONS, inline_rules
from migrator._secrets import looks_secret
from migrator._system.aws import Arn


def terraform_claims(holder: Holder, tree: Tree, state: State) -> Claims:
    places, found = Locator(tree, state), Claims()
    whole = {each.address: each for each in _whole_resources(holder, state)}
    found.resources += whole.values()
    if any(module.declarations("removed") for _, module in tree.local_modules()):
        found.leaving += [
            e for address, e in whole.items() if (block := places.removal(address)) and not destroys(block)
        ]
    staying = whole.keys() - {each.address for each in found.leaving}

    def held(*kinds: str) -> Iterator[tuple[Claim, Instance]]:
        return (
            (whole[each.address], each) for kind in kinds for each in state.managed(kind) if each.address in staying
        )

    for claim, each in held(*RULE_TYPES):
        found.standalone += [StandaloneRule(claim, rule) for rule in standalone_rules(each.type, each.attributes)]
    standalone = {each.rule.identity for each in found.standalone}
    for claim, each in held(*GROUP_TYPES):
        listed = {rule.direction for rule in inline_rules(claim.id, each.attributes) if rule.identity not in standalone}
        declared = places.declarations(each.address)
        found.inline += [InlineRules(claim, way) for way in DIRECTIONS if _keeps_inline(declared, way, way in listed)]
    for claim, each in held(EXCLUSIVE_TYPE):
        lists = (each.attributes.get(f"{way}_rule_ids") or [] for way in DIRECTIONS)
        found.exclusive.append(ExclusiveRules.of(claim, str(each.attributes.get("security_group_id")), *lists))
    services = services_in(state)
    found.managed += [_service(places, claim, services[claim.address]) for claim, _ in held("aws_ecs_service")]
    found.canaries += [HeldCanary(claim, each.tainted) for claim, each in held("aws_synthetics_canary")]
    for held_release in map(Installation.of, state.managed(RELEASE)):
        claim = Claim(holder, held_release.address, RELEASE, f"{held_release.namespace}/{held_release.name}")
        found.releases.append(HeldRelease(claim, held_release))
        if (block := places.removal(claim.address)) and not destroys(block):
            found.leaving.append(claim)
    return found


def _whole_resources(holder: Holder, state: State) -> Iterator[Claim]:
    def plain(instance: Instance, name: str) -> str:
        return "" if name in instance.sensitive else str(instance.attributes.get(name) or "")

    ours = [each for each in state.managed() if each.type.startswith("aws_")]
    arns = [arn for each in ours if (arn := Arn.parse(plain(each, "arn") or plain(each, "id")))]
    account, region = sole({arn.account for arn in arns}), sole({arn.region for arn in arns})
    for each in ours:
        text = plain(each, "arn") or plain(each, "id")
        arn = Arn.parse(text)
        place = (arn and arn.account) or account, (arn and arn.region) or plain(each, "region") or region
        yield Claim(
            holder,
            each.address,
            each.type,
            plain(each, "id"),
            text if arn else "",
            *place,
            **traits(each.attributes),
        )


def sole(values: set[str]) -> str:
    """A resource without an ARN is taken to be where all the others of its state are."""
    values = values - {"", "aws"}
    return min(values) if len(values) == 1 else ""


def _arguments(declared: Sequence[Declaration], dynamic: bool = True) -> set[str]:
    names: set[str] = set()
    for each in declared:
        if isinstance(each, Block):
            names.update(name for name in each.attributes() if each.expression(name) != "null")
            names.update(inner.kind for inner in each.blocks())
            names.update(inner.labels[0] for inner in each.blocks("dynamic") if dynamic)
        else:
            names.update(each.body, *(each.nested("dynamic") if dynamic else ()))
    return names


def _keeps_inline(declared: Sequence[Declaration], direction: str, has_own_rules: bool) -> bool:
    """A dynamic block that makes no rule leaves the direction unmanaged."""
    return direction in _arguments(declared, has_own_rules) and not is_covered(direction, ignored_by(declared))


def _service(places: Locator, claim: Claim, managed: Managed) -> ManagedService:
    declared, held = places.declarations(claim.address), places.state.instances[claim.address].attributes
    ignored = ignored_by(declared)
    # A module sets every argument, most of them to null.
    sets = {
        name
        for name in _arguments(declared)
        if held.get(name) not in (None, "", [], {}) and not is_covered(name, ignored)
    }
    sets |= {"tags"} if declared and not is_covered("tags", ignored) else set()
    definitions = [places.state.instances[address].attributes for address in managed.definitions]
    written = argument_of(declared, "task_definition") or ""
    literal = plain_string(written)
    module = places.module_of(claim.address)
    blocks = [each for each in declared if isinstance(each, Block)]
    read = {name for each in blocks if module for name in sources_of(module, each, "task_definition")}
    follows = (
        "data." in written
        or any(name.startswith("data.aws_ecs_task_definition.") for name in read)
        or written.endswith(("family", "_without_revision"))
        or any(e.get("track_latest") for e in definitions)
    )
    pinned = revision_name(literal or (definitions[0]["arn"] if definitions else managed.revision))
    is_pinned = ":" in pinned and not follows and (bool(definitions or literal) or "task_definition" in sets)
    images = _images(definitions[0].get("container_definitions")) if definitions else []
    tracking = [e for e in managed.definitions if tracks_unsafely(places, e) or replaces_deploys(places, e)]
    scope = scope_of(places.tree, Address.parse(places.now(claim.address)).module)
    count = scope.argument(declared, "desired_count")
    return ManagedService(
        claim,
        managed,
        frozenset(sets),
        tuple(ignored),
        pinned if is_pinned else "",
        tuple(images),
        tuple(tracking),
        tuple(address for address in tracking if not tracks_unsafely(places, address)),
        bool(tracking) and _code_has_other_images(places.tree, images),
        count if type(count) is int else None,
        places.is_remote(claim.address),
    )


def _code_has_other_images(tree: Tree, images: Sequence[str]) -> bool:
    """Whether it names the repository of one of these, and only with other tags."""
    texts = {
        plain_string(document.source(node))
        for _, module in tree.local_modules()
        for document in module.documents("image")
        for node in descendants(document.root)
        if node.type == "string_lit"
    }
    written = {text.rpartition(":")[0] for text in texts if text} - {""}
    return any(each not in texts and each.rpartition(":")[0] in written for each in images)


def _images(containers: str | None) -> list[str]:
    images = [str(each.get("image", "")) for each in json.loads(containers or "[]")]
    return [each for each in images if not looks_secret(each.partition("@")[0])]
