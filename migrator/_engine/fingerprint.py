"""The hash by which a checkpoint knows a step's inputs."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from migrator._engine.run import Run
from migrator._engine.step import Step
from migrator._files import relative
from migrator._secrets import MASK, secret_name


def fingerprint(step: Step, run: Run) -> str:
    """A hash of the inputs that is the same on any machine, and that no secret goes into."""

    def plain(value: Any, in_settings: bool = False) -> Any:
        if isinstance(value, BaseModel):
            # Defaults are left out, so that a release may add inputs; so are fields that only say how to work.
            return {
                name: plain(getattr(value, name), name in ("env", "backend_config"))
                for name, field in type(value).model_fields.items()
                if not field.exclude and getattr(value, name) != field.get_default(call_default_factory=True)
            } | ({"": value.uses} if isinstance(value, Step) else {})
        if isinstance(value, Mapping):
            return {
                str(key): MASK if in_settings and secret_name(str(key)) else plain(item) for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(map(str, value))
        return relative(run.folder / value, run.folder) if isinstance(value, Path) else value

    inputs = run.secrets.redact_declared(plain(step))
    return hashlib.sha256(json.dumps(inputs, sort_keys=True, default=str).encode()).hexdigest()
