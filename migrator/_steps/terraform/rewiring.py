"""Gives whatever refers to a resource that is about to be forgotten the same value another way."""

import re
from collections.abc import Sequence

from migrator._errors import BlockedError
from migrator._hcl.document import Block
from migrator._hcl.edits import add_after, assignments, block_lines, ignored, is_covered, remove_item, set_attribute
from migrator._hcl.followers import owner
from migrator._hcl.module import Module
from migrator._hcl.references import Reference, replace_reference
from migrator._hcl.values import to_hcl
from migrator._secrets import looks_secret
from migrator._steps.terraform.editing import Work
from migrator._tools.terraform.address import Address
from migrator._tools.terraform.state import State

# Attributes whose values may be copied into the code and shown.
_HARMLESS = re.compile(
    r"(?:\w+_)?(?:id|arn|name)|arn_without_revision|family|revision|cluster|task_definition|desired_count|cpu|memory"
    r"|network_mode|launch_type|platform_version|bucket|region|cidr_block|iam_role"
)
# The code's value for these is not what the state, and so whatever refers to them, has.
_DRIFTING = ("task_definition", "desired_count")
_SERVICE_LOOKUP = {"id": "arn", "arn": "arn", "name": "service_name"}


class Rewiring:
    def __init__(
        self, module: Module, state: State, addresses: Sequence[str], work: Work, is_shared: bool = False
    ) -> None:
        self._is_shared = is_shared
        self._module = module
        self._state = state
        self._addresses = addresses
        self._work = work
        self._lookups = {address: name for address in addresses if (name := self._free_lookup(address))}
        # For each block that was changed, the arguments that were.
        self.rewired: dict[str, list[str]] = {}
        # In a root that serves several environments: the locals that the code now needs, with what each stands for.
        self.locals: dict[str, list[str]] = {}

    def run(self) -> None:
        # A replacement can itself refer to a forgotten resource. Terraform allows no cycles, so this ends.
        while sum(map(self._rewire, self._addresses)) + sum(map(self._declare_lookup, self._lookups)):
            pass
        for name, arguments in self.rewired.items():
            self._work.did("rewire", name, ", ".join(arguments))

    def _rewire(self, address: str) -> int:
        done = 0
        while reference := next(filter(self._stays, self._module.references(address)), None):
            name, argument = owner(reference), reference.argument
            self._replace(address, reference)
            self.rewired[name] = sorted({*self.rewired.get(name, []), argument})
            done += 1
            if done > 10_000:
                raise BlockedError(f"{address} refers to itself", "Make `terraform validate` pass first.")
        return done

    def _stays(self, reference: Reference) -> bool:
        """Whether a reference is in code that remains, and must still resolve."""
        kind = reference.block.kind
        if kind in ("moved", "removed") or (kind == "import" and reference.argument == "to"):
            return False
        return owner(reference) not in self._addresses

    def _replace(self, address: str, reference: Reference) -> None:
        if reference.argument == "depends_on" and reference.list_item:
            remove_item(reference.document, reference.list_item)
        elif _is_ignored_revision(address, reference):
            set_attribute(reference.block, "task_definition", self._stand_in(address, reference, "family"))
        elif reference.argument == "lifecycle" and reference.list_item:
            raise _refusal(address, reference, "a `lifecycle` rule depends on it")
        else:
            replace_reference(reference, self._stand_in(address, reference, reference.attribute))

    def _stand_in(self, address: str, reference: Reference, attribute: str) -> str:
        if not attribute:
            raise _refusal(address, reference, "it is used as a whole, or through a computed key")
        if not _HARMLESS.fullmatch(attribute):
            raise _refusal(address, reference, f"its {attribute} may be secret, so it is not copied into the code")
        if address in self._lookups and attribute in _SERVICE_LOOKUP:
            return f"{self._lookups[address]}.{_SERVICE_LOOKUP[attribute]}"
        block = self._block(address)
        expression = block.expression(attribute) if block and attribute not in _DRIFTING else None
        if expression and not re.search(r"\b(count|each|self)\s*\.|\n", expression):
            return expression
        instance = f"{address}[{reference.key}]" if reference.key else address
        if (value := safe_to_copy(self._state, instance, attribute)) is None:
            raise _refusal(address, reference, f"the state has no {attribute} for it that is safe to copy")
        self._work.warnings.append(
            f"{owner(reference)} now has {to_hcl(value)} written out, in place of {address}.{attribute}. "
            "It will not follow later changes."
        )
        if not self._is_shared:
            return to_hcl(value)
        name = re.sub(r"\W+", "_", f"{instance}_{attribute}")
        self.locals[name] = [instance, attribute]
        return f"local.{name}"

    def _block(self, address: str) -> Block | None:
        return self._module.editable(*Address.parse(address).block)

    def _free_lookup(self, address: str) -> str | None:
        """The address of a data source that could stand in for an ECS service."""
        parsed, block = Address.parse(address), self._block(address)
        arguments = block.attributes() if block else {}
        if parsed.type != "aws_ecs_service" or "cluster" not in arguments or {"count", "for_each"} & set(arguments):
            return None
        names = (parsed.name, f"{parsed.name}_live")
        return next((f"data.{parsed.type}.{n}" for n in names if not self._module.blocks("data", parsed.type, n)), None)

    def _declare_lookup(self, address: str) -> int:
        lookup, block = self._lookups[address], self._block(address)
        _, kind, name = lookup.split(".")
        if not block or self._module.blocks("data", kind, name) or not self._module.references(lookup):
            return 0
        arguments = {"provider": "provider", "region": "region", "cluster_arn": "cluster", "service_name": "name"}
        given = {new: expression for new, old in arguments.items() if (expression := block.expression(old))}
        add_after(block, block_lines(f'data "{kind}" "{name}"', assignments(given)))
        self._work.did("add", lookup)
        return 1


def safe_to_copy(state: State, address: str, attribute: str) -> str | int | float | None:
    instance = state.instances.get(address)
    value = instance.attributes.get(attribute) if instance and attribute not in instance.sensitive else None
    is_safe = isinstance(value, str | int | float) and not looks_secret(str(value).replace("-", " "), attribute)
    return value if is_safe else None


def _is_ignored_revision(address: str, reference: Reference) -> bool:
    """A service that ignores its task definition needs only the family, which on creation means the latest."""
    return (
        Address.parse(address).type == "aws_ecs_task_definition"
        and reference.block.matches("resource", ("aws_ecs_service",))
        and reference.argument == "task_definition"
        and is_covered("task_definition", ignored(reference.block))
    )


def _refusal(address: str, reference: Reference, why: str) -> BlockedError:
    return BlockedError(
        f"{reference.where}: {owner(reference)} refers to {address}, and {why}",
        "Give it that value another way, such as a data source or a variable. Then run the same command again.",
    )
