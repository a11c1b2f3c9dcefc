"""Where a root's variables get their values, read without Terraform."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from migrator._hcl.document import Block, Document
from migrator._owners.terraform.root import Root
from migrator.sdk import BlockedError

_AUTOMATIC = ("terraform.tfvars", "terraform.tfvars.json", "*.auto.tfvars", "*.auto.tfvars.json")


def var_files_of(root: Root) -> list[Path]:
    """Those that Terraform loads by itself, and those that the playbook gives."""
    automatic = [path for pattern in _AUTOMATIC for path in sorted(root.folder.glob(pattern)) if path.is_file()]
    return [*automatic, *root.var_files()]


def environment_variables(root: Root) -> dict[str, str]:
    environment = os.environ | root.spec.env
    return {name.removeprefix("TF_VAR_"): text for name, text in environment.items() if name.startswith("TF_VAR_")}


def unset_variables(root: Root, further_files: Sequence[Path]) -> set[str]:
    """The required variables that nothing gives a value. Empty if a file cannot be read, which Terraform says best."""
    given = {*root.spec.vars, *environment_variables(root)}
    files = [*var_files_of(root), *further_files]
    try:
        for path in files:
            content = path.read_bytes()
            given |= set(json.loads(content) if path.suffix == ".json" else Document(path, content).attributes())
        declared = [each for each in root.module().declarations("variable") if each.labels]
    except (BlockedError, ValueError, TypeError):
        return set()
    given |= {e.labels[0] for e in declared if "default" in (e.attributes() if isinstance(e, Block) else e.body)}
    return {each.labels[0] for each in declared} - given
