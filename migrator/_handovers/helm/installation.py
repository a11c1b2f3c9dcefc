"""A release as Terraform's state has it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from migrator._owners.helm.records import Record
from migrator._owners.terraform.state import Instance, State
from migrator._resources.types import HELM_RELEASE

RELEASE = HELM_RELEASE.terraform
_FILES = {"caFile": "repository_ca_file", "certFile": "repository_cert_file", "keyFile": "repository_key_file"}


@dataclass(frozen=True)
class Installation:
    """Stored in manifests, so no field may be renamed, and a new one needs a default."""

    address: str
    name: str
    namespace: str
    revision: int = 0
    first_deployed: int = 0

    @classmethod
    def of(cls, instance: Instance) -> "Installation":
        held = instance.attributes
        # A list of one, before version 3 of the provider.
        about: Any = held.get("metadata") or {}
        about = about[0] if isinstance(about, list) else about
        times = (about.get("revision") or 0, about.get("first_deployed") or 0)
        return cls(instance.address, held["name"], held.get("namespace") or "default", *times)

    def is_recorded_by(self, record: Record) -> bool:
        """Staging may have a release of the same name."""
        return record.first_deployed == self.first_deployed if self.first_deployed else record.revision == self.revision


def installations_of(record: Record, state: State) -> list[Installation]:
    held = map(Installation.of, state.managed(RELEASE))
    return [e for e in held if (e.namespace, e.name) == (record.namespace, record.name) and e.is_recorded_by(record)]


@dataclass(frozen=True)
class Repository:
    # Empty for a local chart, or one named through `helm repo add`.
    url: str
    # In the keys of helm's list of repositories.
    access: dict[str, str]

    @classmethod
    def of(cls, instance: Instance, folder: Path) -> "Repository":
        held = instance.attributes
        url = held.get("repository") or ""
        if not url and held["chart"].startswith("oci://"):
            url = held["chart"].rpartition("/")[0]
        parts = urlsplit(url)
        access = {name: str(folder / held[key]) for name, key in _FILES.items() if held.get(key)}
        access["username"] = held.get("repository_username") or unquote(parts.username or "")
        access["password"] = held.get("repository_password") or unquote(parts.password or "")
        plain = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        return cls(plain if parts.scheme in ("http", "https", "oci") else "", {k: v for k, v in access.items() if v})

    def source(self, record: Record) -> dict[str, str]:
        """For an Application."""
        return {"repoURL": self.url.removeprefix("oci://"), "chart": record.chart, "targetRevision": record.version}
