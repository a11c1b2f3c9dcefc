"""A repository as its remote has it, which is all that Argo CD can see of it."""

import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from migrator._errors import BlockedError
from migrator._system.git import OF_ONE_CHECKOUT, Repository
from migrator._system.process import Finished, Processes

_URL = re.compile(r"(?P<scheme>[a-z][a-z+]*)://(?:(?P<login>[^/]*)@)?(?P<host>[^/]*)(?P<path>[^?#]*).*", re.IGNORECASE)
_SCP_LIKE = re.compile(r"(?:[^/@]+@)?(?P<host>[^/:]+):(?P<path>.*)")

Settings = Sequence[tuple[str, str]]


def without_credentials(url: str) -> str:
    """Over SSH the user's name is part of the address. Over HTTP it is often a token."""
    if not (parts := _URL.fullmatch(url)):
        return url
    user = (parts["login"] or "").partition(":")[0] if is_ssh(url) else ""
    return f"{parts['scheme']}://{f'{user}@' if user else ''}{parts['host']}{parts['path']}"


def is_ssh(url: str) -> bool:
    parts = _URL.fullmatch(url)
    return "ssh" in parts["scheme"] if parts else bool(_SCP_LIKE.fullmatch(url))


def spellings(url: str) -> list[str]:
    """The URL, and then the usual ones for the same repository over HTTPS and SSH."""
    parts = _URL.fullmatch(url) or _SCP_LIKE.fullmatch(url)
    if not (parts and parts["host"]):
        return [url]
    host, path = parts["host"].partition(":")[0], parts["path"].strip("/")
    return list(dict.fromkeys([url, f"https://{host}/{path}", f"git@{host}:{path}", f"ssh://git@{host}/{path}"]))


def _git(processes: Processes, folder: Path, *arguments: str, settings: Settings = ()) -> Finished:
    """The settings go in the environment, since anyone on the machine can read a command line."""
    environment = {name: value for name, value in os.environ.items() if name not in OF_ONE_CHECKOUT}
    first = int(environment.get("GIT_CONFIG_COUNT") or 0)
    for number, (key, value) in enumerate(settings, first):
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    environment |= {"GIT_CONFIG_COUNT": str(first + len(settings))}
    environment |= {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
    if folder == processes.scratch:
        # It may be within the user's repository, whose settings would then apply unasked.
        environment["GIT_CEILING_DIRECTORIES"] = str(folder.resolve().parent)
    return processes.run(["git", *arguments], folder, environment, label="git", log_output=False)


def files_in(processes: Processes, folder: Path) -> list[str]:
    """What is committed below a folder of a work tree, or would be by `git add`."""
    listed = _git(processes, folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return sorted({name for name in listed.output().split("\0") if name and (folder / name).is_file()})


@dataclass(frozen=True)
class WorkTree:
    top: Path
    # Of its remote, without credentials. Empty if it has none.
    url: str
    # With these, git reaches that remote from another folder as it does from this one. They may hold credentials.
    settings: Settings

    @classmethod
    def around(cls, processes: Processes, folder: Path) -> "WorkTree | None":
        if not (folder.is_dir() and (repository := Repository.around(processes, folder))):
            return None
        top = Path(_git(processes, folder, "rev-parse", "--show-toplevel").output().strip())
        if not (top.is_absolute() and (remote := repository.upstream())):
            return cls(top, "", ()) if top.is_absolute() else None
        # As it is written: `insteadOf` is this machine's business.
        given = _git(processes, top, "config", "--get-all", f"remote.{remote}.url").output().partition("\n")[0]
        if not (_URL.fullmatch(given) or _SCP_LIKE.fullmatch(given)):
            given = f"file://{(top / Path(given).expanduser()).resolve()}"
        access = r"^(http|credential|url)\.|^core\.sshcommand$"
        listed = _git(processes, top, "config", "--local", "--includes", "-z", "--get-regexp", access).output()
        settings = [(key, value) for key, _, value in (each.partition("\n") for each in listed.split("\0") if each)]
        url = without_credentials(given)
        return cls(top, url, settings if given == url else [*settings, (f"url.{given}.insteadOf", url)])


class Remote:
    def __init__(self, processes: Processes, url: str, work_tree: WorkTree | None = None) -> None:
        """If it is the work tree's own remote, in any spelling, it is reached in the work tree's way."""
        self._processes = processes
        self.url = url
        self._address = url
        self._settings: Settings = ()
        if work_tree and work_tree.url and _bare(url) in map(_bare, spellings(work_tree.url)):
            self._address, self._settings = work_tree.url, work_tree.settings

    def default_branch(self) -> str:
        """Empty if nothing has been pushed."""
        wanted = ("HEAD", "refs/heads/main", "refs/heads/master")
        listed = self._must(self._processes.scratch, "ls-remote", "--symref", "--", self._address, *wanted)
        found = re.search(r"(?m)^(?:ref: refs/heads/(\S+)\tHEAD|\w+\trefs/heads/(\S+))$", listed)
        return (found[1] or found[2]) if found else ""

    def check_out(self, revision: str) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self._processes.scratch, prefix="source-"))
        self._must(folder, "init")
        self._must(folder, "fetch", "--depth=1", "--", self._address, revision, revision=revision)
        self._must(folder, "-c", "core.autocrlf=false", "checkout", "FETCH_HEAD")
        if (folder / ".gitmodules").is_file():
            # Argo CD fetches them too. One that fails matters only if the chart is in it, which then shows.
            self._must(folder, "remote", "add", "origin", "--", self._address)
            _git(self._processes, folder, "submodule", "update", "--init", "--recursive", settings=self._settings)
        return folder

    def needs_login(self) -> bool:
        """Whether it refuses a stranger. Where it cannot be asked as one, Argo CD finds out."""
        if not self.url.startswith(("http://", "https://")):
            return is_ssh(self.url)
        nobody = [("credential.helper", ""), ("http.extraHeader", ""), ("core.askPass", "")]
        answer = _git(self._processes, self._processes.scratch, "ls-remote", "--", self.url, "HEAD", settings=nobody)
        return bool(answer.code) and bool(re.search(r"terminal prompts disabled|\b40[13]\b", answer.errors()))

    def _must(self, folder: Path, *arguments: str, revision: str = "") -> str:
        finished = _git(self._processes, folder, *arguments, settings=self._settings)
        if finished.code:
            url = without_credentials(self.url)
            raise BlockedError(
                f"{revision} cannot be fetched from {url}" if revision else f"git cannot read {url}",
                f"Check that `git ls-remote {url}` works, and that the branch, tag or full commit id is pushed.",
            )
        return finished.output()


def _bare(url: str) -> str:
    return url.rstrip("/").removesuffix(".git")
