"""Finds the Terraform roots, Pulumi projects and ecspresso configs under a folder."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from migrator._engine.manifest import SUFFIX
from migrator._files import files_below
from migrator._hcl.module import is_configuration
from migrator._hcl.tree import folder_of, is_local
from migrator._owners.terraform.editor.callers import sources_in
from migrator._owners.terraform.wrappers import TERRAGRUNT_FILE

_LEFT_OUT = (
    r"\.(?!github$|circleci$|buildkite$|gitlab-ci\.yml$).*|node_modules|venv|site-packages|terraform\.tfstate\.d"
)
_ECSPRESSO = re.compile(r"ecspresso[\w.-]*\.(ya?ml|json|jsonnet)")
_PIPELINE = re.compile(r".*\.(ya?ml|sh|bash|mk)|Makefile|Jenkinsfile|[Jj]ustfile")
_BACKEND = re.compile(r"""(?m)^[^#/\n]*(\bbackend\s+"?\w+"?\s*\{|\bcloud\s*\{|"(backend|cloud)"\s*:)""")
_STATES = ("terraform.tfstate", "terraform.tfstate.d")


@dataclass(frozen=True)
class Found:
    roots: list[Path]
    projects: list[Path]
    configs: list[Path]
    manifests: list[Path]
    pipelines: list[Path]


def discover(top: Path) -> Found:
    files = [path for path in files_below(top, _LEFT_OUT) if path.is_file()]
    visible = [path for path in files if not any(part.startswith(".") for part in path.relative_to(top).parts)]
    return Found(
        roots=_roots([path for path in visible if is_configuration(path) or path.name == TERRAGRUNT_FILE]),
        projects=sorted({path.parent for path in visible if re.fullmatch(r"Pulumi\.(ya?ml|json)", path.name)}),
        configs=[
            path
            for path in visible
            if _ECSPRESSO.fullmatch(path.name) and not path.name.endswith(SUFFIX) and _is_config(path)
        ],
        manifests=[path for path in visible if path.name.endswith(SUFFIX)],
        pipelines=[path for path in files if _PIPELINE.fullmatch(path.name)],
    )


def text_of(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _is_config(path: Path) -> bool:
    """A playbook or a pipeline may be named for ecspresso too."""
    return path.stem == "ecspresso" or (
        "task_definition" in (text := text_of(path)) and not re.search(r"(?m)^\W*steps\b", text)
    )


def _roots(files: Sequence[Path]) -> list[Path]:
    """The folders that have a state or a backend; and those with a provider that no other code calls."""
    code: dict[Path, str] = {}
    units = []
    for path in files:
        text = text_of(path)
        if path.name != TERRAGRUNT_FILE:
            code[path.parent] = f"{code.get(path.parent, '')}\n{text}"
        elif re.search(r"(?m)^\s*include\b|\bsource\s*=", text):
            units.append(path.parent)
    called = {folder_of(each, folder) for folder, text in code.items() for each in sources_in(text) if is_local(each)}

    def is_root(folder: Path, text: str) -> bool:
        if _BACKEND.search(text) or any((folder / name).exists() for name in _STATES):
            return True
        return folder not in called and bool(re.search(r'(?m)^\s*(provider\s+"|"provider"\s*:\s*[{\[])', text))

    return sorted({*units, *(folder for folder, text in code.items() if is_root(folder, text))})
