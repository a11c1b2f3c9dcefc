"""Types for steps' inputs."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from migrator._files import normalised
from migrator._system.iam_lag import IAM_LAG

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_PART = r"(\d+(?:\.\d+)?)\s*(ms|s|m|h)\s*"
Item = TypeVar("Item")


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, hide_input_in_errors=True)

    @field_validator("*", mode="wrap")
    @classmethod
    def _anchor_paths(cls, given: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        value = validate(given)
        return _anchored(value, given, info.context["folder"]) if info.context else value


def _anchored(value: Any, given: Any, folder: Path) -> Any:
    """A path is relative to the playbook file in which it was written, whichever playbook it was passed to."""
    if isinstance(value, Path):
        return normalised((getattr(given, "folder", None) or folder) / value.expanduser())
    if isinstance(value, list):
        written = given if isinstance(given, list) and len(given) == len(value) else [given] * len(value)
        return [_anchored(item, source, folder) for item, source in zip(value, written, strict=True)]
    return value


def as_text(value: Any) -> Any:
    """A YAML number or boolean as it was typed, so that `1.10` and `012` survive."""
    if isinstance(value, bool):
        return str(value).lower()
    return getattr(value, "text", str(value)) if isinstance(value, int | float) else value


def _as_seconds(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(f"(?:{_PART})+", value):
        return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, value))
    if isinstance(value, bool | list | dict) or (isinstance(value, str) and not re.fullmatch(r"\d+(\.\d+)?", value)):
        raise ValueError("a duration is a number of seconds, or text such as 30s, 5m or 1h30m")
    if isinstance(value, int | float) and not 0 <= value < math.inf:
        raise ValueError("a duration must be zero or more, and finite")
    return value


def _checked_pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"it is not a regular expression: {error}") from None
    return IAM_LAG if text == "iam-lag" else text


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Text = Annotated[str, BeforeValidator(as_text)]
Duration = Annotated[float, BeforeValidator(_as_seconds)]
OneOrMany = Annotated[list[Item], BeforeValidator(_as_list)]
# Regular expressions for error messages, or the name of a known one.
Patterns = OneOrMany[Annotated[Text, AfterValidator(_checked_pattern)]]
