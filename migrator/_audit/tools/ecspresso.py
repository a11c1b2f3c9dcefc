"""What an ecspresso config claims. Whether that takes in the service's settings depends on how it is deployed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from migrator._audit.claims import ECSPRESSO, Claims, DeployedService, OwnerId, Reading
from migrator._files import relative
from migrator._owners.ecspresso.owner import EcspressoOwner, text_of
from migrator._owners.ecspresso.project import Project, without_comments
from migrator._owners.ecspresso.templates import is_templated
from migrator._report.audit import AuditedSource
from migrator.sdk import BlockedError, Run

_FLAG = "--no-update-service"


@dataclass(frozen=True)
class DeployLine:
    where: str
    text: str


def deploy_lines(pipelines: Sequence[Path], top: Path) -> Iterator[DeployLine]:
    for path in pipelines:
        text = text_of(path)
        for match in (
            re.finditer(r"(?m)^[^#\n]*?\becspresso\b(?:[^\n#]|(?<=\\)\n)*", text) if "ecspresso" in text else ()
        ):
            if re.search(r"\becspresso(\s+-\S+(\s+[^\s-]\S*)?)*\s+deploy\b", match[0]) and "--dry-run" not in match[0]:
                line = text.count("\n", 0, match.start()) + 1
                yield DeployLine(f"{relative(path, top)}:{line}", match[0])


def read_config(run: Run, ecspresso: EcspressoOwner, lines: Sequence[DeployLine], is_only_one: bool) -> Reading:
    claims = ecspresso.claims(run)
    source = AuditedSource(ECSPRESSO, ecspresso.label(run), len(claims))
    written, project = Project.at(run, ecspresso.ecspresso), ecspresso.project(run)
    if not (claims and (service := project.service_id())):
        return Reading(source)
    folder = relative(project.config.parent, run.folder)
    own = [e for e in lines if is_only_one or re.search(rf"(?<![\w-]){re.escape(folder)}(?![\w-])", e.text)]
    updating = next((each.where for each in own if not re.search(rf"{_FLAG}|--update-service=false", each.text)), "")
    spared_by = next((each.where for each in own), "") or (project.label if _FLAG in text_of(project.config) else "")
    has_definition = bool(project.settings.get("service_definition"))
    keys, tags = _definition(project) if has_definition else (set(), set())
    ignored = (written.settings.get("ignore") or {}).get("tags") or []
    owner = OwnerId(ECSPRESSO, project.label, project.config)
    spared_by = "" if updating else spared_by
    deployed = DeployedService(
        owner, service, frozenset(keys), frozenset(tags), frozenset(ignored), spared_by, updating
    )
    return Reading(source, Claims(deployed=[deployed]), str(project.config))


def _definition(project: Project) -> tuple[set[str], set[str]]:
    if project.read("service_definition") is None:
        raise BlockedError(
            f"the service definition of {project.label} cannot be found", "Give it a plain path to a file that exists."
        )
    template = project.template("service_definition")
    if (definition := template.as_json()) is not None:
        tags = {str(each.get("key")) for each in definition.get("tags") or []}
        return {"tags", *definition}, {key for key in tags if not is_templated(key)}
    text = without_comments(template.text)
    return {"tags", *re.findall(r"""(\w+)["']?\s*\+?:""", text)}, set(
        re.findall(r"""\bkey["']?\s*:\s*["']([^"']+)""", text)
    )
