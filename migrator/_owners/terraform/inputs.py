"""The inputs that Terraform's steps share."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from migrator._owners.terraform.address import Address
from migrator._owners.terraform.patterns import plain
from migrator.sdk import Model, OneOrMany, Text


def _checked_address(text: str) -> str:
    Address.parse(text)
    return plain(text)


def _map_or_files(given: Any) -> Any:
    files = given if isinstance(given, list) else [given]
    if not (isinstance(given, dict) or all(isinstance(each, str | Path) for each in files)):
        raise ValueError("it must be a map of settings, or files")
    return given if isinstance(given, dict) else files


ResourceAddress = Annotated[str, AfterValidator(_checked_address)]


class TerraformRoot(Model):
    """A path, or a map with `dir`. Excluded fields say how to work, and may change while a run is under way."""

    dir: Path
    workspace: Text | None = Field(default=None, pattern=r"^[^/\\]+$")
    var_files: OneOrMany[Path] = Field(default=[], exclude=True)
    vars: dict[str, Any] = Field(default={}, exclude=True)
    backend_config: Annotated[dict[str, Any] | list[Path], BeforeValidator(_map_or_files)] = Field(default={})
    binary: str = Field(default="terraform", exclude=True)
    env: dict[str, Text] = Field(default={}, exclude=True)
    unrelated: Literal["block", "leave"] = Field(default="block", exclude=True)
    vendor_modules: bool = Field(default=False, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> Any:
        return {"dir": given} if isinstance(given, str | Path) else given

    def _data_folder(self) -> Path:
        return self.dir / ((os.environ | self.env).get("TF_DATA_DIR") or ".terraform")

    def _workspace(self) -> str:
        selected = self._data_folder() / "environment"
        chosen = self.workspace or (os.environ | self.env).get("TF_WORKSPACE")
        return chosen or (selected.read_text(encoding="utf-8").strip() if selected.is_file() else "") or "default"

    def _state_key(self) -> str:
        """Equal for two roots exactly when they mean the same state, however each spells it."""
        return repr((self.dir, self._data_folder(), self._workspace(), self.backend_config))


Action = Literal["create", "update", "replace", "delete", "import", "move", "forget", "invoke"]


class Expected(Model):
    """A change that an apply may make."""

    address: str
    action: Action
    attributes: list[str] | None = None
    source: Text | None = None
    adds: list[str] | None = None
    removes: list[str] | None = None
