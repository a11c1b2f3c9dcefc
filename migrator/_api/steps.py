"""The `steps` command: what playbooks can use, read from the code, and which plug-ins are broken."""

import inspect
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from migrator import _registry
from migrator._engine.inputs import Duration
from migrator._engine.step import Check, Step
from migrator._errors import PlaybookError
from migrator._playbook.catalog import playbook_names, read_playbook, step_class, step_names, usable
from migrator._playbook.document import Document
from migrator._playbook.values import plain
from migrator._report.model import InputInfo, StepInfo
from migrator._resources.types import plugged_in_type
from migrator.sdk._owner import owner_class

_TYPE_NAMES: dict[Any, str] = {
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    Path: "path",
    Check: "check",
}
_LOADERS: dict[_registry.Kind, Callable[[str], object]] = {
    "step": step_class,
    "playbook": read_playbook,
    "owner": owner_class,
    "type": plugged_in_type,
}


def steps() -> list[StepInfo]:
    """List the playbooks and steps that are built in or come from plug-ins, with their inputs and outputs."""
    playbooks, kinds = usable(playbook_names(), read_playbook), usable(step_names(), step_class)
    return [*map(_playbook, playbooks.values()), *map(_step, kinds.values())]


def plugin_faults() -> list[PlaybookError]:
    """What is wrong with the installed plug-ins, found by loading all that they offer."""
    faults: list[PlaybookError] = [*_registry.name_faults()]
    for kind, load in _LOADERS.items():
        for name in (each for each in _registry.names(kind) if not _registry.is_built_in(kind, each)):
            try:
                load(name)
            except PlaybookError as error:
                faults.append(error)
    return list({each.message: each for each in faults}.values())


def _playbook(document: Document) -> StepInfo:
    spec = document.spec
    inputs = [
        InputInfo(
            name, _one_of(each.choices) or " or ".join(each.type), each.required, plain(each.default), each.description
        )
        for name, each in (spec.inputs or {}).items()
    ]
    outputs = {name: f"`{value}`" for name, value in (spec.outputs or {}).items()}
    return StepInfo(spec.name, "playbook", spec.description, inputs, outputs)


def _step(kind: type[Step]) -> StepInfo:
    inputs = [_input(name, field) for name, field in kind.model_fields.items()]
    inputs.sort(key=lambda each: (not each.required, each.name == "aws"))
    description = inspect.cleandoc(kind.__doc__ or "")
    role: Literal["check", "step"] = "check" if issubclass(kind, Check) else "step"
    return StepInfo(kind.uses, role, description, inputs, dict(kind.outputs or {}), kind.__name__)


def _input(name: str, field: FieldInfo) -> InputInfo:
    default = None if field.is_required() or field.default_factory else field.default
    is_duration = typing.get_args(Duration)[1] in field.metadata
    return InputInfo(
        name=field.alias or name,
        type="duration" if is_duration else _type_name(field.annotation),
        required=field.is_required(),
        default=str(default) if isinstance(default, Path) else default,
        description=field.description or "",
    )


def _type_name(annotation: Any) -> str:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Literal:
        return _one_of(arguments)
    if origin in (list, dict):
        return "list" if origin is list else "map"
    if arguments:
        return _type_name(arguments[0])
    if annotation in _TYPE_NAMES or not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return _TYPE_NAMES.get(annotation, "any")
    return {"TerraformRoot": "Terraform root", "PulumiStack": "Pulumi stack"}.get(annotation.__name__, "map")


def _one_of(choices: typing.Sequence[Any]) -> str:
    return ", ".join(f"`{choice}`" for choice in choices)
