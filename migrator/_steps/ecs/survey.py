"""The first step of an ECS handover: what the state and ECS have, and what the chosen method must edit."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from migrator._engine.context import Run
from migrator._engine.observations import Blocked, Done, Observation
from migrator._errors import BlockedError
from migrator._files import relative
from migrator._hcl.edits import ignored
from migrator._hcl.followers import followers
from migrator._report.model import Reach
from migrator._steps.ecs import methods
from migrator._steps.ecs.checks import WAIT_FOR_DEPLOYMENT, EcsStep, snapshot
from migrator._steps.ecs.managed import Managed, block_of, find_managed, other_users
from migrator._steps.ecs.methods import Handover, Method
from migrator._steps.ecspresso.project import Project
from migrator._steps.inputs import OneOrMany
from migrator._steps.terraform.attributes import AttributePath
from migrator._steps.terraform.base import TerraformStep
from migrator._steps.terraform.editing import cannot_edit, root_block
from migrator._steps.terraform.inputs import ResourceAddress
from migrator._steps.terraform.root import Root
from migrator._tools.ecs import ServiceId, family_of
from migrator._tools.terraform.address import Address
from migrator._words import listing

_FIRST_WITH_TRACK_LATEST = (5, 37)


class EcsSurvey(TerraformStep, EcsStep):
    """Show the state's revision and count of services against the live ones, and work out a handover's edits.

    It blocks while a deployment is under way, and where the method cannot be made safe. Its inputs are those of
    `ecs-to-ecspresso`.
    """

    uses = "ecs.survey"
    reach = Reach.NOTHING
    outputs: ClassVar = {
        "arns": "The services' ARNs.",
        "snapshots": "The services as they are now, for `ecs.unchanged`.",
        "deployments": "Each service with its folder, for `ecspresso.init`.",
        "folders": "Those folders alone.",
        "update_service": "Whether ecspresso will own the services' settings.",
        "ignore": "The `resources` for `terraform.ignore_changes`.",
        "track": "The `resources` for `terraform.set`.",
        "forget": "The `resources` for `terraform.forget`.",
        "addresses": "The blocks of the services and their task definitions.",
        "followers": "What takes a value from a revision or a count, and so will move with deploys.",
        "expect": "The updates of outputs among those, for `terraform.apply`.",
    }

    service: OneOrMany[ResourceAddress] = Field(min_length=1, description="The address of each `aws_ecs_service`.")
    ecspresso: Path = Field(description="The folder for ecspresso's files. Several services each get one in it.")
    method: Method = Field(default="ignore-changes", description="How much Terraform gives up.")
    task_definition: Literal["keep", "remove"] = Field(
        default="keep", description="Whether `ignore-changes` keeps its block."
    )
    ignore: list[AttributePath] = Field(
        default=[], description="Further attributes of the services for Terraform to ignore."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.method == "track-latest" and self.task_definition == "remove":
            raise ValueError("`track-latest` works through the task definition, so it cannot go with `remove`")
        return self

    @property
    def _forgets_definition(self) -> bool:
        return self.method == "whole-service" or self.task_definition == "remove"

    def _managed(self, run: Run) -> list[Managed]:
        recalled = run._context.editor.recall(run._context.step_id).get("services", [])
        return find_managed(self._root(run), self.service, recalled)

    def _service_ids(self, run: Run) -> Sequence[ServiceId]:
        return [ServiceId.parse(each.arn) for each in self._managed(run)]

    def _known_region(self, run: Run) -> str | None:
        # The state may have let go of the services, or be another state altogether.
        arns = run._context.record.outputs.get("arns")
        return ServiceId.parse(arns[0]).region if arns else super()._known_region(run)

    def observe(self, run: Run) -> Observation:
        root, managed = self._root(run), self._managed(run)
        ecs, services = self._live(run)
        handovers = [
            Handover(held, live, self.method, self._forgets_definition, ecs.may_be_autoscaled(live))
            for held, live in zip(managed, services, strict=True)
        ]
        comparisons = [each.comparison() for each in handovers]
        for line in comparisons:
            run.progress(line)
        for service in services:
            if service.controller != "ECS":
                return Blocked(
                    f"{service.id} has the {service.controller} deployment controller",
                    "Only services that ECS itself rolls out can be handed over.",
                    comparisons,
                )
            if reason := service.unsettled():
                return Blocked(f"{service.id}: {reason}", WAIT_FOR_DEPLOYMENT, comparisons)
        self._require_safe_method(root, handovers)
        run._context.remember({"services": [each.facts() for each in managed]})
        edits = self._edits(root, handovers)
        folders = self._folders(run, [each.id for each in services])
        outputs = {
            "arns": [each.arn for each in services],
            "snapshots": [snapshot(each, ecs.task_definition(each)).model_dump() for each in services],
            "deployments": [{"service": each.arn, "dir": dir} for each, dir in zip(services, folders, strict=True)],
            "folders": folders,
            "update_service": self.method == "whole-service",
        }
        warnings = [warning for each in handovers for warning in each.warnings()]
        if edits["followers"]:
            warnings.append(
                f"{listing(edits['followers'])} may follow deploys or scaling, and then plans show changes there."
            )
        owners = [owner for each in handovers for owner in each.owners(self.ignore)]
        return Done(
            "no deployment is under way", outputs=outputs | edits, notes=comparisons, warnings=warnings, owners=owners
        )

    def _require_safe_method(self, root: Root, handovers: Sequence[Handover]) -> None:
        managed = [each.managed for each in handovers]
        definitions = [address for each in managed for address in each.definitions]
        edits_definition = self._forgets_definition or self.method == "track-latest"
        _require_whole_blocks(root, [*(each.address for each in managed), *(definitions if edits_definition else [])])
        if edits_definition and (others := other_users(root, managed)):
            raise BlockedError(
                f"{listing(others)} uses the same task definition, and would be left without an owner for it",
                "Hand those services over too, or use `ignore-changes` and keep the task definition.",
            )
        if self.method == "track-latest":
            _require_tracking(root, handovers)
        elif not edits_definition:
            _refuse_unsafe_tracking(root, definitions)

    def _edits(self, root: Root, handovers: Sequence[Handover]) -> dict[str, Any]:
        services = list(dict.fromkeys(block_of(each.managed.address) for each in handovers))
        instances = [address for each in handovers for address in each.managed.definitions]
        definitions = list(dict.fromkeys(map(block_of, instances)))
        ignore: dict[str, list[str]] = {}
        moving: set[str] = set()
        module = root.module()
        if self.method != "whole-service":
            for each in handovers:
                block = block_of(each.managed.address)
                ignore[block] = list(dict.fromkeys([*ignore.get(block, []), *each.ignored(), *self.ignore]))
            moving.update(*(followers(module, each, methods.DEPLOYED_ATTRIBUTES) for each in services))
        if self.method == "track-latest":
            for address in instances:
                revised = methods.revised_attributes(root.state().instances[address].attributes)
                ignore[block_of(address)] = revised
                moving |= followers(module, block_of(address), ["arn", "revision", *revised])
        moving -= {*services, *definitions}
        forget = [
            *(services if self.method == "whole-service" else []),
            *(definitions if self._forgets_definition else []),
        ]
        return {
            "ignore": ignore,
            "track": dict.fromkeys(definitions if self.method == "track-latest" else [], methods.TRACKING),
            "forget": forget,
            "addresses": services + definitions,
            "followers": sorted(moving),
            "expect": [{"address": name, "action": "update"} for name in sorted(moving) if name.startswith("output.")],
        }

    def _folders(self, run: Run, ids: Sequence[ServiceId]) -> list[str]:
        names = [each.name for each in ids]
        if len(set(names)) < len(names):
            names = [f"{each.cluster}-{each.name}" for each in ids]
        if len(set(names)) < len(names):
            names = [f"{each.region}-{name}" for each, name in zip(ids, names, strict=True)]
        # A service that had the folder to itself keeps it when others join.
        resident = str(Project.at(run, self.ecspresso).service_id())
        return [
            relative(self.ecspresso if len(ids) == 1 or str(each) == resident else self.ecspresso / name, run.folder)
            for each, name in zip(ids, names, strict=True)
        ]


def _require_whole_blocks(root: Root, addresses: Sequence[str]) -> None:
    """Refuse now what an edit step would refuse later, when other files have been written."""
    module = root.module()
    for address in addresses:
        block = Address.parse(block_of(address))
        if block.module or any(each.address not in addresses for each in root.state().within(block.local)):
            raise cannot_edit(address)
        module.editable(*block.block)


def _require_tracking(root: Root, handovers: Sequence[Handover]) -> None:
    version = root.setup.provider_version("/aws")
    if version is None or version < _FIRST_WITH_TRACK_LATEST:
        found = ".".join(map(str, version)) if version else "no known version"
        raise BlockedError(
            f"`track_latest` needs version 5.37 of the AWS provider, and {root.label} has {found}",
            "Upgrade the provider, or use `method: ignore-changes`.",
        )
    for each in handovers:
        held = [address for address in each.managed.definitions if address in root.state().instances]
        if not held or family_of(each.managed.revision) != family_of(each.live.task_definition):
            raise BlockedError(
                f"{root.label} has no task definition of the family that {each.live.id} runs, so none can track it",
                "Use `method: ignore-changes`.",
            )


def _refuse_unsafe_tracking(root: Root, definitions: Sequence[str]) -> None:
    for address in definitions:
        held = root.state().instances.get(address)
        if not held or not held.attributes.get("track_latest") or held.attributes.get("skip_destroy"):
            continue
        if Address.parse(address).module or ignored(root_block(root.module(), block_of(address))) != ["all"]:
            raise BlockedError(
                f"{address} has `track_latest`, so a plan after the next deploy would deregister the live revision",
                "Use `method: track-latest`, which makes that safe, or `task_definition: remove`.",
            )
