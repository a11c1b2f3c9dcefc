"""The one walk of the tree. Each owner picks its own files from it."""

import re
from dataclasses import dataclass
from pathlib import Path

from migrator._engine.manifest import SUFFIX
from migrator._files import files_below

_LEFT_OUT = (
    r"\.(?!github$|circleci$|buildkite$|gitlab-ci\.yml$).*|node_modules|venv|site-packages|terraform\.tfstate\.d"
)
_PIPELINE = re.compile(r".*\.(ya?ml|sh|bash|mk)|Makefile|Jenkinsfile|[Jj]ustfile")


@dataclass(frozen=True)
class Found:
    # Without the hidden ones, and our manifests.
    files: tuple[Path, ...]
    manifests: list[Path]
    pipelines: list[Path]


def walk(top: Path) -> Found:
    files = [path for path in files_below(top, _LEFT_OUT) if path.is_file()]
    visible = [path for path in files if not any(part.startswith(".") for part in path.relative_to(top).parts)]
    return Found(
        files=tuple(path for path in visible if not path.name.endswith(SUFFIX)),
        manifests=[path for path in visible if path.name.endswith(SUFFIX)],
        pipelines=[path for path in files if _PIPELINE.fullmatch(path.name)],
    )
