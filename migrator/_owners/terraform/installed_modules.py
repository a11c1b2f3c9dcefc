"""The record that `terraform init` keeps of a root's modules, in its data folder."""

import json
import posixpath
from pathlib import Path
from typing import Any

from migrator._files import normalised, relative
from migrator._hcl.tree import Installed, Tree

_RECORD = "modules/modules.json"


def _entries(data_folder: Path) -> dict[str, dict[str, Any]]:
    file = data_folder / _RECORD
    entries = json.loads(file.read_bytes()).get("Modules") or [] if file.exists() else []
    return {each["Key"]: each for each in entries}


def installed_modules(data_folder: Path, root: Path) -> dict[str, Installed]:
    """By the names of the calls, joined with dots."""
    return {
        key: Installed(each.get("Source", ""), each.get("Version", ""), normalised(root / each["Dir"]))
        for key, each in _entries(data_folder).items()
    }


def outdated_entries(tree: Tree, data_folder: Path) -> dict[str, dict[str, Any]]:
    """The entries for local modules that the record lacks, or has otherwise than the code."""
    present, wanted = _entries(data_folder), {}
    for calls, module in tree.local_modules():
        source, key = posixpath.normpath(tree.source(calls).replace("\\", "/")) if calls else "", ".".join(calls)
        if calls and posixpath.normpath(present.get(key, {}).get("Source", "")) != source:
            source = source if source.startswith("../") else f"./{source}"
            wanted[key] = {"Key": key, "Source": source, "Dir": relative(module.folder, tree.root.folder)}
    # An entry whose source is the same lies elsewhere once a module above it does.
    for calls, module in tree.local_modules():
        if (key := ".".join(calls)) in present and any(key.startswith(f"{above}.") for above in wanted):
            wanted.setdefault(key, present[key] | {"Dir": relative(module.folder, tree.root.folder)})
    return wanted


def update_record(tree: Tree, data_folder: Path) -> None:
    """As `terraform get` would, but without downloading again what a module that has moved calls in turn."""
    if outdated := outdated_entries(tree, data_folder):
        entries = {"": {"Key": "", "Source": "", "Dir": "."}} | _entries(data_folder) | outdated
        (data_folder / _RECORD).parent.mkdir(parents=True, exist_ok=True)
        (data_folder / _RECORD).write_text(json.dumps({"Modules": list(entries.values())}), encoding="utf-8")
