"""The inputs that Pulumi's steps share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from migrator.sdk import Model, Text


class PulumiStack(Model):
    """Excluded fields say how to work, and may change while a run is under way."""

    dir: Path
    stack: Text = Field(pattern=r"^[\w.][\w./-]*$")
    env: dict[str, Text] = Field(default={}, exclude=True)
    saved_plans: bool = Field(default=True, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _names_its_stack(cls, given: Any) -> Any:
        if isinstance(given, str | Path):
            raise ValueError("a stack is given as {dir: FOLDER, stack: NAME}")
        return given

    def _key(self) -> str:
        return repr((self.dir, self.stack))


class ExpectedChange(Model):
    """A change that an update may make."""

    resource: Text
    action: Literal["create", "update", "replace", "delete", "forget", "import"]
    type: Text = "*"
    attributes: list[str] | None = None
    inputs: dict[str, Text] = {}


def _with_ids(given: Any) -> Any:
    names = given if isinstance(given, list | tuple) else [given]
    return dict.fromkeys(names, "") if all(isinstance(name, str) for name in names) else given


# Names or URNs, each with the id that it must have, or with none.
Resources = Annotated[dict[str, Text], BeforeValidator(_with_ids)]
