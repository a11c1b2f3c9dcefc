"""A root with the modules that it calls. Each is read when it is first asked for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from pathlib import Path

from migrator._errors import BlockedError
from migrator._files import normalised, relative
from migrator._hcl.document import Block, Document
from migrator._hcl.json_syntax import JsonBlock
from migrator._hcl.module import Module, is_configuration
from migrator._hcl.overrides import argument_of

# The names of the module calls from the root down to a module.
Calls = tuple[str, ...]


def is_local(source: str) -> bool:
    return source.startswith(("./", "../", ".\\", "..\\"))


def folder_of(source: str, caller: Path) -> Path:
    return normalised(caller / source.replace("\\", "/"))


def shown_source(source: str) -> str:
    """A URL can hold a password or a key."""
    return source.partition("?")[0].rpartition("@")[2]


@dataclass(frozen=True)
class Installed:
    source: str
    version: str
    folder: Path


class Tree:
    def __init__(
        self,
        folder: Path,
        base: Path,
        read: Callable[[Path], Mapping[Path, bytes]],
        installed: Callable[[Calls], "Installed | None"] = lambda _: None,
    ) -> None:
        """`read` gives a folder's code, and `installed` what `init` has on record for a module."""
        self._base = base
        self._read = read
        self.installed = installed
        self._modules: dict[Path, Module] = {}
        # Files that do not exist yet, each with the name and the content of what it is a copy of.
        self.copies: dict[Path, tuple[str, bytes]] = {}
        self.root = self._in(folder, "")

    def label(self, path: Path) -> str:
        return relative(path, self._base)

    def call(self, calls: Calls) -> Block | JsonBlock | None:
        """The block that gives a module its source."""
        caller = self.module(calls[:-1])
        declared = caller.declarations("module", calls[-1]) if caller else []
        return next((each for each in reversed(declared) if argument_of([each], "source")), None)

    def source(self, calls: Calls) -> str:
        """One that comes from a variable is as `init` worked it out."""
        if not (call := self.call(calls)):
            return ""
        if written := call.string("source"):
            return written
        installed = self.installed(calls)
        return installed.source if installed else ""

    def first_remote(self, calls: Calls) -> Calls:
        """The call at which these leave the user's own code, if they do."""
        for depth in range(1, len(calls) + 1):
            if not is_local(source := self.source(calls[:depth])):
                return calls[:depth] if source else ()
        return ()

    def module(self, calls: Calls) -> Module | None:
        """None where the code has no such call."""
        if not calls:
            return self.root
        caller, call = self.module(calls[:-1]), self.call(calls)
        if not (caller and call and (source := self.source(calls))):
            return None
        if is_local(source):
            return self._in(folder_of(source, caller.folder), caller.origin)
        shown, installed = shown_source(source), self.installed(calls)
        if not installed or is_local(installed.source):
            raise BlockedError(f"{call.where}: the module {shown} is not installed", "Run `terraform init` there.")
        return self._in(installed.folder, shown)

    def local_modules(self, calls: Calls = (), above: Sequence[Module] = ()) -> Iterator[tuple[Calls, Module]]:
        """The root, and every module under it that is the user's own."""
        if not (module := self.module(calls)) or module in above:
            return
        yield calls, module
        for name in dict.fromkeys(each.labels[0] for each in module.declarations("module") if each.labels):
            if is_local(self.source((*calls, name))):
                yield from self.local_modules((*calls, name), [*above, module])

    def paths_to(self, module: Module) -> list[Calls]:
        return [calls for calls, each in self.local_modules() if each is module]

    def copy(self, files: Mapping[Path, bytes], source: Path, target: Path) -> None:
        """Add a folder that has these files of another, with the edits made so far."""
        edited = {each.path: each.text for each in self.changed()}
        for path, content in {**files, **{p: text for p, text in edited.items() if p.is_relative_to(source)}}.items():
            self.copies[target / path.relative_to(source)] = (self.label(path), content)

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """A blocker takes back the edits that were made inside."""
        copies, modules = dict(self.copies), dict(self._modules)
        earlier = {each: copy(each) for module in modules.values() for each in module.documents()}
        try:
            yield
        except BlockedError:
            self.copies, self._modules = copies, modules
            for document in (each for module in modules.values() for each in module.documents()):
                document.restore(earlier.get(document))
            raise

    def changed(self) -> list[Document]:
        return [document for module in self._modules.values() for document in module.changed()]

    def _in(self, folder: Path, origin: str) -> Module:
        real = folder.resolve()
        if real not in self._modules:
            copied = {p: text for p, (_, text) in self.copies.items() if p.parent == folder and is_configuration(p)}
            self._modules[real] = Module(folder, self.label(folder), copied or self._read(folder), origin)
        return self._modules[real]
