"""Playbooks built in Python. They become the same document that YAML does."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from migrator._engine.step import Check, Step
from migrator._playbook.document import Document
from migrator._playbook.values import adopt


@dataclass(frozen=True)
class Use:
    """A step with the keys that YAML has beside `uses`. `inputs` is `with`, and `when` is `if`."""

    uses: "Step | type[Step] | Playbook | str | Path"
    inputs: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    id: str | None = None
    name: str | None = None
    when: str | bool | None = None
    requires: "Sequence[Check | Use | str] | None" = None
    retry: int | Mapping[str, Any] | None = None
    timeout: float | str | None = None
    on_failure: Mapping[str, Any] | None = None
    recheck: bool | None = None


@dataclass(frozen=True)
class Playbook:
    """The keys are YAML's. `folder` stands for the file's: paths start there, and the store and manifest lie there."""

    name: str
    steps: Sequence[Step | Use]
    _: KW_ONLY
    folder: Path | str = "."
    description: str | None = None
    inputs: Mapping[str, Mapping[str, Any]] | None = None
    environments: Mapping[str, Mapping[str, Any]] | None = None
    store: str | None = None
    edits: Literal["local", "merged"] | None = None
    outputs: Mapping[str, Any] | None = None


def as_document(playbook: Playbook) -> Document:
    folder = Path(playbook.folder).resolve()
    steps = [
        adopt(_data(step if isinstance(step, Use) else Use(step)), f"{playbook.name}, step {n}", folder)
        for n, step in enumerate(playbook.steps, 1)
    ]
    raw = {key: value for key, value in vars(playbook).items() if value is not None and key != "folder"}
    return Document.of(adopt(raw | {"steps": steps}, playbook.name, folder), folder, f"{playbook.name}@{id(playbook)}")


def _data(value: Any) -> Any:
    if isinstance(value, Step):
        return {"uses": type(value), "with": _fields(value)}
    if isinstance(value, Use):
        named = _data(value.uses) if isinstance(value.uses, Step) else {"uses": _data(value.uses), "with": {}}
        others = {"if" if key == "when" else key: item for key, item in vars(value).items() if item is not None}
        keys = {key: _data(item) for key, item in others.items() if key not in ("uses", "inputs")}
        return keys | named | {"with": named["with"] | _data(value.inputs)}
    if isinstance(value, Playbook):
        return as_document(value)
    if isinstance(value, BaseModel):
        return _fields(value)
    if isinstance(value, Mapping):
        return {key: _data(item) for key, item in value.items()}
    return [_data(item) for item in value] if isinstance(value, list | tuple) else value


def _fields(model: BaseModel) -> dict[str, Any]:
    fields = type(model).model_fields
    return {
        fields[name].alias or name: _data(getattr(model, name)) for name in fields if name in model.model_fields_set
    }
