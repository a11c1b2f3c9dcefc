"""What is known of public modules: which inputs do what.

A module is recognised by having the inputs, wherever it comes from, and what they do is then checked in its code.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from migrator._hcl.module import Module
from migrator._owners.terraform.editor.code_editor import NotByInputs
from migrator._resources.types import ECS_SERVICE, TASK_DEFINITION
from migrator._words import listing

SERVICE = ECS_SERVICE.terraform
DEFINITION = TASK_DEFINITION.terraform
# Stands for the name of the task definition's family.
FAMILY = "{family}"

Inputs = Mapping[str, Any]


@dataclass(frozen=True)
class KnownModule:
    name: str
    # These choose a block of the service that ignores deploys. A version may lack some.
    ignoring: Inputs
    # By resource type, those that switch it off.
    without: Mapping[str, Inputs]


KNOWN_MODULES = (
    KnownModule(
        "terraform-aws-modules/ecs",
        ignoring={"ignore_task_definition_changes": True},
        without={
            SERVICE: {"create_service": False},
            DEFINITION: {"create_task_definition": False, "task_definition_arn": FAMILY},
        },
    ),
    KnownModule(
        "cloudposse/ecs-alb-service-task",
        ignoring={"ignore_changes_task_definition": True, "ignore_changes_desired_count": True},
        without={SERVICE: {"ecs_service_enabled": False}, DEFINITION: {"task_definition": [FAMILY]}},
    ),
)


def inputs_for_ignoring(module: Module) -> Inputs:
    return _inputs(module, lambda known: known.ignoring, any)


def inputs_without(module: Module, kind: str) -> Inputs:
    return _inputs(module, lambda known: known.without[kind], all)


def _inputs(module: Module, purpose: Callable[[KnownModule], Inputs], enough: Callable[[list[bool]], bool]) -> Inputs:
    lacks = []
    for known in KNOWN_MODULES:
        has = {name: bool(module.declarations("variable", name)) for name in purpose(known)}
        if enough(list(has.values())):
            return {name: value for name, value in purpose(known).items() if has[name]}
        lacks.append(f"{listing(name for name in has if not has[name])} (as in {known.name})")
    raise NotByInputs(f"it has no input {', nor '.join(lacks)}")
