"""The shape of a playbook."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from migrator._engine.inputs import Duration, OneOrMany, Patterns, Text

_MOST_ATTEMPTS = 1000
InputType = Literal["string", "number", "boolean", "list", "map"]


def _checked_id(text: str) -> str:
    if not re.fullmatch(r"[^\W\d][\w-]*", text):
        raise ValueError("it must start with a letter, and hold only letters, digits, - and _")
    return text


Identifier = Annotated[str, AfterValidator(_checked_id)]


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class InputSpec(Shape):
    type: OneOrMany[InputType] = []
    default: Any = None
    choices: list[Any] = []
    secret: bool = False
    description: Text = ""

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, given: Any) -> Any:
        return {} if given is None else given

    @property
    def required(self) -> bool:
        return "default" not in self.model_fields_set


class RetrySpec(Shape):
    attempts: int = Field(default=3, ge=1, le=_MOST_ATTEMPTS)
    delay: Duration = 1
    backoff: float = Field(default=1, ge=1, le=10)
    when: Patterns = []
    deadline: Duration | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_count(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {"attempts": given}
        return given if given.get("deadline") is None else {"attempts": _MOST_ATTEMPTS, **given}


class Limits(Shape):
    retry: RetrySpec | None = None
    timeout: Duration | None = None


class RepairSpec(Shape):
    when: Patterns = []
    steps: list["StepSpec"] = Field(min_length=1)
    attempts: int = Field(default=3, ge=1, le=100)


class FailureSpec(Shape):
    note: Text = ""
    repairs: list[RepairSpec] = []


class CheckSpec(Shape):
    uses: Any
    inputs: dict[str, Any] | None = Field(default=None, alias="with")


class StepSpec(CheckSpec):
    id: Identifier | None = None
    name: Text = ""
    condition: Text | None = Field(default=None, alias="if")
    requires: OneOrMany[Any] = []
    retry: Any = None
    timeout: Any = None
    recheck: bool = False
    on_failure: FailureSpec | None = None


class PlaybookSpec(Shape):
    name: Text = Field(min_length=1, max_length=80)
    description: Text = ""
    inputs: dict[Identifier, InputSpec] | None = None
    environments: dict[str, dict[str, Any] | None] | None = None
    store: str | None = None
    edits: Literal["local", "merged"] = "merged"
    steps: list[StepSpec] = Field(min_length=1)
    outputs: dict[str, Any] | None = None
