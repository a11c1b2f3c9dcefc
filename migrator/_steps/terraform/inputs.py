"""The inputs that Terraform's steps share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from migrator._engine.step import Model
from migrator._steps.inputs import OneOrMany, Text
from migrator._tools.terraform.address import Address


def _checked_address(text: str) -> str:
    Address.parse(text)
    return text


ResourceAddress = Annotated[str, AfterValidator(_checked_address)]


class TerraformRoot(Model):
    """A path, or a map with `dir`. Excluded fields say how to work, and may change while a run is under way."""

    dir: Path
    workspace: Text | None = Field(default=None, pattern=r"^[^/\\]+$")
    var_files: OneOrMany[Path] = Field(default=[], exclude=True)
    vars: dict[str, Any] = Field(default={}, exclude=True)
    backend_config: dict[str, Any] = Field(default={})
    backend_files: OneOrMany[Path] = Field(default=[])
    binary: str = Field(default="terraform", exclude=True)
    env: dict[str, Text] = Field(default={}, exclude=True)
    unrelated: Literal["block", "leave"] = Field(default="block", exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> Any:
        if isinstance(given, str | Path):
            return {"dir": given}
        if isinstance(given, dict) and isinstance(given.get("backend_config"), str | Path | list):
            return {**given, "backend_config": {}, "backend_files": given["backend_config"]}
        return given

    def _state_key(self) -> str:
        return repr((self.dir, self.workspace, self.backend_config, self.backend_files))


Action = Literal["create", "update", "replace", "delete", "import", "move", "forget", "invoke"]


class Expected(Model):
    """A change that an apply may make."""

    address: str
    action: Action
    attributes: list[str] | None = None
    source: Text | None = None
