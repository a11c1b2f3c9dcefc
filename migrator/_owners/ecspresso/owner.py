"""An ecspresso config, as an owner."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import Field

from migrator._files import relative
from migrator._owners.ecspresso.project import Project
from migrator._owners.ecspresso.steps import EcspressoDiff
from migrator._resources.types import ECS_SERVICE
from migrator.sdk import Blocked, BlockedError, Change, Claim, Owner, Run, Text

_CONFIG = re.compile(r"ecspresso[\w.-]*\.(ya?ml|json|jsonnet)")


class EcspressoOwner(Owner):
    tool = "ecspresso"

    # The config file, or the folder that holds it.
    ecspresso: Path
    env: dict[str, Text] = Field(default={}, exclude=True)

    @classmethod
    def discover(cls, files: Sequence[Path]) -> list[Path]:
        return [path for path in files if _CONFIG.fullmatch(path.name) and _is_config(path)]

    @classmethod
    def at(cls, run: Run, path: Path) -> list[Self]:
        return [cls(ecspresso=path)]

    def label(self, run: Run) -> str:
        return relative(self.ecspresso, run.folder)

    def project(self, run: Run) -> Project:
        """With the name of its service, for which ecspresso may have to render the config."""
        project = Project.at(run, self.ecspresso)
        if not project.exists:
            raise BlockedError(f"there is no ecspresso config at {self.label(run)}", "Check the path.")
        if project.settings and "service" not in project.settings:
            # It only runs tasks.
            return project
        key = (EcspressoOwner, repr(self), run.files.read(project.config))
        return run.shared(key, lambda: self._diff()._naming_its_service(project, {}))

    def claims(self, run: Run) -> list[Claim]:
        service = self.project(run).service_id()
        return (
            [Claim(service.name, ECS_SERVICE.terraform, str(service), region=service.region or "")] if service else []
        )

    def pending(self, run: Run) -> list[Change]:
        found = self._diff().observe(run)
        return [Change("deploy", each) for each in found.details] if isinstance(found, Blocked) else []

    def _diff(self) -> EcspressoDiff:
        return EcspressoDiff(ecspresso=[self.ecspresso], env=self.env)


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
