"""Compares files with the default branch of a repository's upstream."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from migrator._errors import BlockedError
from migrator._files import relative
from migrator._tools.patches import without_old_text
from migrator._tools.process import Finished, Processes, find_program

_REMEDY = "Make the remote reachable. If nobody else applies this code, set `edits: local` in the playbook."


@dataclass(frozen=True)
class Branch:
    name: str
    commit: str


class Repository:
    def __init__(self, processes: Processes, top: Path) -> None:
        self._processes = processes
        self._top = top
        self._environment = os.environ | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
        if not find_program("git", self._environment, top):
            raise BlockedError(
                f"{top} is a git repository, but git is not on PATH", "Install git, or set `edits: local`."
            )

    @classmethod
    def around(cls, processes: Processes, folder: Path) -> "Repository | None":
        real = folder.resolve()
        top = next((each for each in [real, *real.parents] if (each / ".git").exists()), None)
        return cls(processes, top) if top else None

    def head(self) -> str:
        """The commit that is checked out, if there is one."""
        return self._git("rev-parse", "--verify", "--quiet", "HEAD").output().strip()

    def upstream(self) -> str | None:
        remotes = self._must("remote").split()
        tracked = self._git("rev-parse", "--abbrev-ref", "@{upstream}").output().partition("/")[0]
        # In a fork, colleagues apply the repository that it was forked from.
        return next((name for name in ("upstream", tracked, "origin", *remotes) if name in remotes), None)

    def fetch_default_branch(self, remote: str) -> Branch:
        listed = self._must("ls-remote", "--symref", remote, "HEAD", "refs/heads/main", "refs/heads/master")
        commits = {ref: commit for commit, ref in re.findall(r"(?m)^([0-9a-f]{40,})\t(\S+)", listed)}
        if not commits:
            return Branch(f"the default branch of {remote}", "")
        head = re.search(r"ref: (\S+)\tHEAD", listed)
        ref = head[1] if head and "HEAD" in commits else next(iter(commits))
        commit = commits.get("HEAD") or commits[ref]
        if self._git("cat-file", "-e", f"{commit}^{{tree}}").code:
            self._must("fetch", "--quiet", "--no-tags", remote, ref)
        return Branch(f"{remote}/{ref.removeprefix('refs/heads/')}", commit)

    def last_seen_default_branch(self, remote: str) -> Branch:
        """The default branch as of the last fetch. This neither writes nor uses the network."""
        for name in ("HEAD", "main", "master"):
            found = self._git("rev-parse", "--verify", "--quiet", f"refs/remotes/{remote}/{name}")
            if not found.code:
                return Branch(f"the default branch of {remote}", found.output().strip())
        return Branch(f"the default branch of {remote}", "")

    def differing(
        self, branch: Branch, files: Sequence[Path], folders: Collection[Path], belongs: Callable[[Path], bool]
    ) -> list[Path]:
        """Those of the files that are otherwise on the branch, and what belongs in the folders but is only there."""
        inside = {name: path for name, path in self._named(files).items() if path.exists()}
        places = {Path(relative(each.resolve(), self._top)): each for each in folders}
        places = {prefix: folder for prefix, folder in places.items() if prefix.parts[:1] != ("..",)}
        theirs = self._blobs(branch, [*(f"{prefix}/" for prefix in places), *inside])
        ours = dict(zip(inside, self._must("hash-object", "--", *inside).split(), strict=True))
        different = [
            path
            for name, path in inside.items()
            # A link's blob is its target's name, and an ignored file is nobody else's concern.
            if not (name in theirs and path.is_symlink())
            and ours[name] != theirs.get(name)
            and (name in theirs or self._git("check-ignore", "--quiet", "--", name).code)
        ]
        only_theirs = [Path(name) for name in theirs if name not in inside and Path(name).parent in places]
        return different + [places[path.parent] / path.name for path in only_theirs if belongs(path)]

    def differing_below(self, branch: Branch, folder: Path) -> list[Path]:
        """What is otherwise on the branch, at any depth. A file that git has never been told of does not count."""
        place = f":(literal){relative(folder.resolve(), self._top)}"
        command = ("diff", "--name-only", "--no-renames", "-z", branch.commit) if branch.commit else ("ls-files", "-z")
        names = filter(None, self._must(*command, "--", place).split("\0"))
        return [folder / relative(self._top / name, folder.resolve()) for name in names]

    def deleted(self, branch: Branch, files: Sequence[Path]) -> list[Path]:
        """Those that are gone here, and still on the branch."""
        gone = {name: path for name, path in self._named(files).items() if not path.exists()}
        return [gone[name] for name in self._blobs(branch, list(gone))] if gone else []

    def patch(self, files: Sequence[Path]) -> bytes:
        """From the commit that is checked out to these files as they are."""
        named, parts = {name: path for name, path in self._named(files).items() if not path.is_symlink()}, []
        committed = self._blobs(Branch("HEAD", self.head()), list(named))
        for name, path in named.items():
            content = path.read_bytes() if path.exists() else None
            if name in committed:
                parts.append(without_old_text(name, self.blob(committed[name]) or b"", content))
            elif content is not None:
                plain = ("--no-index", "--no-ext-diff", "--no-color", "--binary", "--src-prefix=a/", "--dst-prefix=b/")
                parts.append(self._git("diff", *plain, "--", os.devnull, name).stdout.read_bytes())
        return b"".join(parts)

    def files_ending_in(self, suffix: str) -> list[Path]:
        listed = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", f"*{suffix}")
        return [self._top / name for name in listed.output().split("\0") if name]

    def _named(self, files: Sequence[Path]) -> dict[str, Path]:
        """By their names in the repository. A link stands for its target too, which is what holds the content."""
        files = [*(path.resolve() for path in files if path.is_symlink()), *files]
        named = {relative(path.parent.resolve() / path.name, self._top): path for path in files}
        return {name: path for name, path in named.items() if not name.startswith("../")}

    def blob(self, blob: str) -> bytes | None:
        found = self._git("cat-file", "blob", "--end-of-options", blob)
        return None if found.code else found.stdout.read_bytes()

    def _blobs(self, branch: Branch, paths: Sequence[str]) -> dict[str, str]:
        listed = self._must("ls-tree", "-z", branch.commit, "--", *paths) if branch.commit else ""
        return {name: blob for blob, name in re.findall(r"\d+ blob (\w+)\t([^\0]+)", listed)}

    def _must(self, *arguments: str) -> str:
        finished = self._git(*arguments)
        if finished.code:
            raise BlockedError(
                f"cannot tell whether the edits are on the default branch: git {arguments[0]} failed",
                _REMEDY,
                details=finished.errors().strip().splitlines()[:3],
            )
        return finished.output()

    def _git(self, *arguments: str) -> Finished:
        return self._processes.run(["git", *arguments], self._top, self._environment, label="git", log_output=False)
