"""The ecspresso files in one folder, as far as they can be read without running ecspresso."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from migrator._files import normalised, relative
from migrator._owners.ecspresso.cli import CONFIG_NAMES
from migrator._owners.ecspresso.templates import COMPUTED, Template, is_templated
from migrator._resources.ecs import Ecs, Service, ServiceId
from migrator._words import listing
from migrator.sdk import BlockedError, Run

_NAMING = ("region", "cluster", "service")
DEFAULT_FILES = {"service_definition": "ecs-service-def.json", "task_definition": "ecs-task-def.json"}


@dataclass(frozen=True)
class Project:
    run: Run
    config: Path
    exists: bool
    # Empty where the config is no YAML until its template has run.
    settings: dict[str, Any]

    @classmethod
    def at(cls, run: Run, path: Path) -> "Project":
        """From a config file, or from the folder that holds or is to hold one."""
        files = run.files
        candidates = [path] if files.read(path) is not None else [path / name for name in CONFIG_NAMES]
        for config in candidates:
            if (content := files.read(config)) is not None:
                return cls(
                    run, config, True, _jsonnet_literals(content) if config.suffix == ".jsonnet" else _parse(content)
                )
        return cls(run, candidates[0], False, dict(DEFAULT_FILES))

    def as_rendered(self, config: bytes) -> "Project":
        """With the names that `ecspresso render config` gives."""
        rendered = _parse(config)
        # Its paths may be those of a dry run's copy.
        files = {name: self.settings.get(name, COMPUTED) if rendered.get(name) else None for name in DEFAULT_FILES}
        return replace(self, settings={name: rendered.get(name) for name in _NAMING} | files)

    @property
    def label(self) -> str:
        return relative(self.config, self.run.folder)

    def setting(self, name: str) -> str | None:
        value = self.settings.get(name)
        return None if value in (None, "") or is_templated(value) else str(value)

    def path(self, definition: str) -> Path | None:
        name = self.setting(definition)
        return normalised(self.config.parent / name) if name else None

    def require_no_look_up_of(self, addresses: Sequence[str]) -> None:
        """A `tfstate` look-up does not follow a resource that moves, or leaves the state."""
        for definition in DEFAULT_FILES:
            path, text = self.path(definition), (self.read(definition) or b"").decode(errors="replace")
            plain = re.sub(r"\\?['\"]", '"', text) if "tfstate" in text else ""
            if path and (found := [e for e in addresses if re.search(rf"(?<![\w.-]){re.escape(e)}\.", plain)]):
                raise BlockedError(
                    f"{relative(path, self.run.folder)} looks up {listing(found)}, which will not be at that address",
                    "Write the value out in place of that `tfstate` look-up. Then run the same command again.",
                )

    def read(self, definition: str) -> bytes | None:
        path = self.path(definition)
        return self.run.files.read(path) if path else None

    def template(self, definition: str) -> Template:
        return Template.read(self.read(definition) or b"")

    def service_id(self) -> ServiceId | None:
        cluster = self.setting("cluster") if "cluster" in self.settings else "default"
        name = self.setting("service")
        return ServiceId(cluster.rpartition("/")[2], name, self.setting("region")) if cluster and name else None

    def require_same_service(self, service: Service) -> None:
        named = self.service_id()
        if named and (str(named) != str(service.id) or named.region not in (None, service.id.region or named.region)):
            raise BlockedError(
                f"{self.label} is for {named} in {named.region or 'the default region'}, not for {service.arn}",
                "Choose another folder. Existing files are never overwritten.",
            )
        family = (self.template("task_definition").as_json() or {}).get("family")
        if family and not is_templated(family) and f"/{family}:" not in service.task_definition:
            raise BlockedError(
                f"the task definition of {self.label} has the family {family}, which {service.id} does not run",
                "Correct the file, or delete it to have it written from the live service.",
            )

    def require_count_left_alone(self, ecs: Ecs, service: Service, rendered: bytes | None = None) -> None:
        template = self.template("service_definition") if rendered is None else Template.read(rendered)
        if (definition := template.as_json()) is not None:
            written = definition.get("desiredCount")
        else:
            found = re.search(r"""\bdesiredCount["']?\s*:(?!:)\s*(\d+)\s*[,}\r\n]""", without_comments(template.text))
            written = int(found[1]) if found else None
        if written is not None and (written != service.desired_count or ecs.may_be_autoscaled(service)):
            raise BlockedError(
                f"{self.setting('service_definition') or 'the service definition'} of {self.label} has a desiredCount, "
                f"so every deploy would set the count to {written}; {service.id} is at {service.desired_count}",
                "Delete that key: without it, ecspresso leaves the count alone.",
            )


def without_comments(text: str) -> str:
    strings = r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
    return re.sub(rf"{strings}|(?://|#)[^\n]*|/\*.*?\*/", lambda match: match[1] or "", text, flags=re.DOTALL)


def _jsonnet_literals(content: bytes) -> dict[str, Any]:
    """The settings that the file gives once, as a plain string."""
    text, settings = without_comments(Template.read(content).text), {}
    for name in (*_NAMING, *DEFAULT_FILES):
        values = re.findall(rf"""(?<![\w.]){name}["']?\s*:\s*(?:["']([^"'\\\n]*)["']\s*(?=[,}}]))?""", text)
        settings[name] = values[0] if len(values) == 1 and values[0] else COMPUTED
    return settings


def _parse(content: bytes) -> dict[str, Any]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        settings = YAML(typ="safe", pure=True).load(Template.read(content).text)
    except YAMLError:
        return {}
    return settings if isinstance(settings, dict) else {}
