"""The files that a program needs to run in a copy of a folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from migrator._files import can_be_read, normalised
from migrator._hcl.named_paths import RootCode, Source, Use, paths_in_text
from migrator._hcl.path_values import ANY, ANY_NAME, WILDCARD

_NOT_COPIED = frozenset({".git", ".terraform", ".migrator", "terraform.tfstate.d"})
_MAY_NAME_PATHS = (".yml", ".yaml", ".jsonnet", ".libsonnet")


def needed_files(folder: Path, files: Source, left_out: Path) -> set[Path]:
    """With the folders that must exist. Links are followed, and named by their own paths."""
    search, code = _Search(folder, files, left_out), RootCode(folder, files)
    search.take(folder)
    for path in files.overlay:
        search.take_named_by(path)
    for module in code.module_folders:
        # A module above the root, as its own example calls it, has much else below it.
        for path in files.within(module) if module in folder.parents else [module]:
            search.take(path)
    if code.may_leave_its_modules():
        code.evaluate()
    for pattern, use in code.paths:
        search.take_matching(pattern, use)
    # A path may pass through a resource or a data file, where it cannot be followed.
    for mentioned in list(search.mentioned):
        for ending in code.endings:
            search.take_matching(f"{mentioned}{ending}", "file")
    return search.found


class _Search:
    def __init__(self, root: Path, files: Source, left_out: Path) -> None:
        self._root = root
        self._files = files
        self._left_out = left_out
        self._taken: set[Path] = set()
        self.found: set[Path] = set()
        # The folders above the root that are named, with no sign that anything reads all of them.
        self.mentioned: set[Path] = set()

    def take(self, path: Path, above: tuple[Path, ...] = ()) -> None:
        if path in self._taken or path == self._left_out or not can_be_read(path):
            return
        self._taken.add(path)
        if path.is_file():
            self.found.add(path)
            self.take_named_by(path)
        elif path.is_dir() and (real := path.resolve()) not in above:
            self.found.add(path)
            for child in self._children(path):
                self.take(child, (*above, real))

    def take_named_by(self, file: Path) -> None:
        if file.name.endswith(_MAY_NAME_PATHS) and b"../" in (content := self._files.read(file) or b""):
            for path in paths_in_text(content):
                for base in (file.parent, self._root):
                    self.take_matching(f"{base}/{path}", "tree" if ANY in path else "mention")

    def take_matching(self, pattern: str, use: Use) -> None:
        whole = os.path.normpath(pattern)
        literal = WILDCARD.split(whole)[0]
        base = Path(whole if literal == whole else literal.rpartition("/")[0] or "/")
        is_all_of_base = whole.removeprefix(str(base)).strip(f"/{ANY}{ANY_NAME}") == ""
        if use == "mention" and is_all_of_base and base in self._root.parents:
            self.mentioned.add(base)
            return
        for path in [base] if literal == whole else self._matching(base, whole):
            if use != "file" or (can_be_read(path) and path.is_file()):
                self.take(path)
        # The system, unlike Terraform's functions, goes through each folder that a `..` then leaves.
        passed = (normalised(each.parent) for each in Path(pattern).parents if each.name == "..")
        self.found.update(each for each in passed if can_be_read(each) and each.is_dir())

    def _matching(self, base: Path, pattern: str) -> Iterator[Path]:
        expression = re.sub(f"{ANY}+", ".*", re.escape(pattern)).replace(ANY_NAME, "[^/]*")
        is_match, start = re.compile(expression, re.DOTALL).fullmatch, WILDCARD.split(pattern)[0]
        queue: list[tuple[Path, tuple[Path, ...]]] = [(base, ())]
        while queue:
            folder, above = queue.pop()
            if not (can_be_read(folder) and folder.is_dir()) or (real := folder.resolve()) in above:
                continue
            for child in (each for each in self._children(folder) if str(each).startswith(start)):
                if is_match(str(child)):
                    yield child
                if ANY in pattern or str(child).count("/") < pattern.count("/"):
                    queue.append((child, (*above, real)))

    def _children(self, folder: Path) -> list[Path]:
        return [each for each in folder.iterdir() if each.name not in _NOT_COPIED and each != self._left_out]
