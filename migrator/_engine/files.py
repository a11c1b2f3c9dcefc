"""The user's files as steps see them. In a rehearsal, edits lie over the disk and never reach it."""

import re
import shutil
import tempfile
from pathlib import Path

from migrator._files import normalised, write_atomically

_NOT_COPIED = frozenset({".git", ".terraform", ".migrator", "terraform.tfstate.d"})
_MAY_NAME_PATHS = (".tf", ".tofu", ".tfvars", ".tf.json", ".yml", ".yaml", ".jsonnet", ".libsonnet")
_PATH_OUTSIDE = re.compile(r"""(?:["'`}\s])/?((?:\./)?\.\./[^"'`$\n{]*)""")


class Files:
    def __init__(self, rehearsing: bool, scratch: Path) -> None:
        self._rehearsing = rehearsing
        self._scratch = scratch
        # None is a file that has been deleted.
        self.overlay: dict[Path, bytes | None] = {}
        # The same by resolved path, since an edit shows through every link to its file.
        self.resolved: dict[Path, bytes] = {}

    def read(self, path: Path) -> bytes | None:
        if self.overlay.get(path, b"") is None:
            return None
        if self.resolved and (real := path.resolve()) in self.resolved:
            return self.resolved[real]
        return path.read_bytes() if path.is_file() else None

    def within(self, folder: Path) -> list[Path]:
        """The files directly in a folder."""
        on_disk = {path for path in folder.iterdir() if path.is_file()} if folder.is_dir() else set()
        named = on_disk | {path for path in self.overlay if path.parent == folder}
        return sorted(path for path in named if self.overlay.get(path, b"") is not None)

    def write(self, path: Path, content: bytes | None) -> None:
        if self._rehearsing:
            self.overlay[path] = content
            if content is not None:
                self.resolved[path.resolve()] = content
        elif content is None:
            path.unlink(missing_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            # A link stays one.
            write_atomically(path.resolve(), content)

    def copy(self, folder: Path) -> "Copy":
        return Copy(self, folder, Path(tempfile.mkdtemp(dir=self._scratch, prefix="copy-")))

    def for_tools(self, folder: Path) -> Path:
        """A folder in which a program sees the edits so far: the real one, or in a rehearsal a copy."""
        return self.copy(folder).refreshed() if self._rehearsing else folder


class Copy:
    """A scratch copy of a folder, and of whatever its files reach through `../`.

    Nothing is linked, so a program that writes beside its inputs cannot touch the originals.
    """

    def __init__(self, files: Files, folder: Path, top: Path) -> None:
        self._files = files
        self._folder = folder
        self._top = top
        self._seen: set[Path] = set()
        self._resolved: dict[Path, Path] = {}
        self.path = self.place(folder)
        self.path.mkdir(parents=True)
        self._take(folder)

    def place(self, original: Path) -> Path:
        return self._top / original.relative_to(original.anchor)

    def refreshed(self) -> Path:
        for path, content in self._files.overlay.items():
            self._take_named_by(path, content or b"")
        linked = [path for path, real in self._resolved.items() if real in self._files.resolved]
        for path in dict.fromkeys([*self._files.overlay, *linked]):
            content = self._files.read(path)
            self.place(path).parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                self.place(path).unlink(missing_ok=True)
            else:
                self.place(path).write_bytes(content)
        return self.path

    def _take(self, path: Path, ancestors: tuple[Path, ...] = ()) -> None:
        if path in self._seen or path == self._top.parent:
            return
        self._seen.add(path)
        if path.is_dir() and (real := path.resolve()) not in ancestors:
            self.place(path).mkdir(parents=True, exist_ok=True)
            for child in path.iterdir():
                if child.name not in _NOT_COPIED:
                    self._take(child, (*ancestors, real))
        elif path.is_file():
            self.place(path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, self.place(path))
            self._resolved[path] = path.resolve()
            # The mode matters to archives and scripts, but the copy must stay writable.
            self.place(path).chmod(path.stat().st_mode | 0o200)
            if path.name.endswith(_MAY_NAME_PATHS):
                self._take_named_by(path, path.read_bytes())

    def _take_named_by(self, file: Path, content: bytes) -> None:
        if not file.name.endswith(_MAY_NAME_PATHS) or b"../" not in content:
            return
        code = re.sub(r"(?m)^\s*(#|//).*", "", content.decode(errors="replace"))
        for match in _PATH_OUTSIDE.finditer(code):
            named = match[1].strip()
            if code.startswith(("$", "{"), match.end()):
                # The rest is computed, so any file of the last named folder may be meant.
                named = named.rpartition("/")[0]
            for base in (file.parent, self._folder):
                self._take(normalised(base / named))
