"""ecspresso's commands. Its output can hold secrets, so only names are taken from it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from migrator._system.process import Finished, Processes, find_program

CONFIG_NAMES = ("ecspresso.yml", "ecspresso.yaml", "ecspresso.json", "ecspresso.jsonnet")


def is_installed() -> bool:
    return find_program("ecspresso", os.environ, Path.cwd()) is not None


def installed_version(processes: Processes, folder: Path) -> tuple[int, ...] | None:
    """None without ecspresso, and for a build that names no release."""
    if not is_installed():
        return None
    finished = processes.run(["ecspresso", "version"], folder, _inherited(), label="ecspresso-version")
    found = re.search(r"(\d+)\.(\d+)\.(\d+)", finished.output())
    return tuple(map(int, found.groups())) if found else None


def _inherited() -> dict[str, str]:
    # ECSPRESSO_* variables stand for flags, and could point it at another config, role or env file.
    return {name: value for name, value in os.environ.items() if not name.startswith("ECSPRESSO_")}


def run_ecspresso(processes: Processes, config: Path, environment: Mapping[str, str], *arguments: str) -> Finished:
    command = ["ecspresso", *arguments, "--config", config.name]
    merged = {**_inherited(), **environment, "NO_COLOR": "1"}
    return processes.run(command, config.parent, merged, label=f"ecspresso-{arguments[0]}")


def differing_fields(diff: str) -> list[str]:
    """The JSON keys on the changed lines of `ecspresso diff`."""
    changed = [line for line in diff.splitlines() if re.match(r"[-+](?![-+]{2} )", line)]
    keys = [match[1] if (match := re.match(r'.\s*"([\w.-]+)":', line)) else "" for line in changed]
    return sorted(set(keys) - {""}) or (["items of a list"] if diff.strip() else [])


def complaints(finished: Finished) -> list[str]:
    """The lines that say why a command failed."""
    lines = (finished.output() + finished.errors()).splitlines()
    found = [
        re.sub(r"^[\d/]+ [\d:]+ ", "", line).strip() for line in lines if re.search(r"\[ERROR\]|\[NG\]|panic:", line)
    ]
    return [line[:400] for line in found[-5:]] or [f"it ended with code {finished.code}"]
