"""The paths that a Terraform root and its local modules name, and what Terraform may do with each."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Protocol

from migrator._errors import BlockedError
from migrator._files import can_be_read, files_below, normalised, relative
from migrator._hcl.document import Block, Document
from migrator._hcl.json_syntax import JsonBlock, JsonFile
from migrator._hcl.module import is_configuration
from migrator._hcl.path_values import ANY, ANY_NAME, ITEM, KEY, UNKNOWN, WILDCARD, Evaluator, Keys, Parts, Values, union
from migrator._hcl.syntax import Node
from migrator._hcl.tree import folder_of, is_local

# `file`: a function reads it. `tree`: a provider or a program may read all below it. `mention`: no sign of either.
Use = Literal["file", "tree", "mention"]
# That of all the arguments of a block.
_BlockUse = Use | Literal["by name"] | None
# An expression, or a value in the JSON syntax.
Argument = Node | list[Any]

# Terraform may accept what our parser does not, and otherwise says best what is wrong.
_UNREADABLE = (BlockedError, RecursionError)
_KINDS = "check data ephemeral import locals module output provider resource terraform variable"
_TAKES_A_PATH = re.compile(r"chart|context|dir|file|folder|path|repository|root|source")
_GOES_UP = re.compile(rb"(?<!\.)\.\.(?!\.)|dirname")
_READS = re.compile(rb"file\s*\(")
# Within a string, which may be a command line.
_PATH_UP = re.compile(r"""(?:^|(?<=[\s"'=:,;(]))(?=([^\s"'=:,;(]*\.\.(?:[/\s"';)]|$).*))""", re.MULTILINE)
_PATH_IN_TEXT = re.compile(r"""(?:["'`}\s])/?((?:\./)?\.\./[^"'`$\n{]*)""")


class Source(Protocol):
    overlay: dict[Path, bytes | None]

    def read(self, path: Path) -> bytes | None: ...

    def within(self, folder: Path) -> list[Path]: ...


def paths_in_text(content: bytes) -> Iterator[str]:
    """What starts with `../` in a file that we do not parse."""
    code = re.sub(r"(?m)^\s*(#|//).*", "", content.decode(errors="replace"))
    for match in _PATH_IN_TEXT.finditer(code):
        yield match[1].strip() + (ANY if code.startswith(("$", "{"), match.end()) else "")


def data_files(root: Path, files: Source) -> list[Path]:
    """Those that `file` and `templatefile` read, where the code alone says which."""
    code = RootCode(root, files)
    if code.count(_READS):
        code.evaluate()
    return sorted(path for path in code.data if can_be_read(path) and path.is_file())


@dataclass(eq=False)
class _Module:
    folder: Path
    texts: dict[Path, bytes]
    # Each expression that gives a name its value, with the module that it is written in.
    given: dict[tuple[str, str], list[tuple[_Module, Argument, Mapping[str, Argument]]]] = field(default_factory=dict)
    calls: dict[str, list[_Module]] = field(default_factory=dict)
    _parsed: dict[Path, list[Block | JsonBlock]] = field(default_factory=dict)

    def blocks(self, mentioning: bytes = b"") -> Iterator[Block | JsonBlock]:
        for path, text in self.texts.items():
            if mentioning in text:
                if path not in self._parsed:
                    self._parsed[path] = _parse(path, text)
                yield from self._parsed[path]


class RootCode:
    """Where it cannot tell what is read, it errs towards more."""

    def __init__(self, root: Path, files: Source) -> None:
        self._root = root
        self._files = files
        self._modules: dict[Path, _Module] = {}
        self._values: dict[tuple[_Module, str, str, Keys], Values] = {}
        self._indexed: set[_Module] = set()
        self._local_sources = 0
        # Absolute, but not yet normalised. They may hold wildcards.
        self.paths: set[tuple[str, Use]] = set()
        # What follows the unknown start of a path that a function reads.
        self.endings: set[str] = set()
        self.data: set[Path] = set()
        self._add_module(root)

    @property
    def module_folders(self) -> list[Path]:
        return list(self._modules)

    def count(self, pattern: re.Pattern[bytes]) -> int:
        return sum(len(pattern.findall(text)) for module in self._modules.values() for text in module.texts.values())

    def may_leave_its_modules(self) -> bool:
        """If not, the cost of reading every expression is spared."""
        is_nested = any(folder in self._root.parents for folder in self._modules)
        in_variables = any(_GOES_UP.search(self._files.read(path) or b"") for path in self._variable_files)
        return is_nested or in_variables or self.count(_GOES_UP) > self._local_sources

    def evaluate(self) -> None:
        self._values.clear()
        try:
            for module in self._modules.values():
                for block in module.blocks():
                    self._top_block(module, block)
        except _UNREADABLE:
            for module in self._modules.values():
                self._by_text(module)

    def _add_module(self, folder: Path, above: Sequence[Path] = ()) -> _Module:
        if folder in self._modules:
            return self._modules[folder]
        texts = {path: self._files.read(path) or b"" for path in self._files.within(folder) if is_configuration(path)}
        module = self._modules[folder] = _Module(folder, texts)
        # Links can lead back to a caller under ever new names.
        if folder.resolve() in above:
            return module
        above = [*above, folder.resolve()]
        try:
            for block in module.blocks(b"module"):
                if block.kind == "module" and block.labels:
                    self._add_call(module, block, above)
        except _UNREADABLE:
            for path in (each for text in texts.values() for each in paths_in_text(text)):
                if ANY not in path:
                    self._add_module(normalised(folder / path), above)
        return module

    def _add_call(self, caller: _Module, block: Block | JsonBlock, above: Sequence[Path]) -> None:
        arguments, called = _arguments(block), caller.calls.setdefault(block.labels[0], [])
        if (written := block.string("source")) and is_local(written) and "${" not in written:
            self._local_sources += len(_GOES_UP.findall(written.encode()))
        for source in filter(is_local, self._value(caller, arguments["source"], {}) if "source" in arguments else ()):
            for folder in self._folders(source, caller.folder):
                called.append(self._add_module(folder, above))
        for module in called:
            for name, argument in arguments.items():
                module.given.setdefault(("var", name), []).append((caller, argument, arguments))

    def _folders(self, source: str, caller: Path) -> list[Path]:
        """A source may come from a variable."""
        if not WILDCARD.search(source):
            return [folder_of(source, caller)]
        return [normalised(each) for each in caller.glob(WILDCARD.sub("*", source)) if each.is_dir()]

    @cached_property
    def _variable_files(self) -> list[Path]:
        return [path for path in files_below(self._root) if path.name.endswith((".tfvars", ".tfvars.json"))]

    def _index(self, module: _Module) -> None:
        self._indexed.add(module)
        found: list[tuple[str, str, Argument]] = []
        for block in module.blocks():
            kind, arguments = block.kind, _arguments(block)
            if kind == "locals":
                found += [("local", name, each) for name, each in arguments.items()]
            elif kind == "output" and block.labels and "value" in arguments:
                found.append(("output", block.labels[0], arguments["value"]))
            elif kind == "variable" and block.labels:
                # A type has the defaults of its optional attributes.
                has_defaults = isinstance(block, Block) and '"' in (block.expression("type") or "")
                names = ["default", "type"] if has_defaults else ["default"]
                found += [("var", block.labels[0], arguments[name]) for name in names if name in arguments]
        for path in self._variable_files if module.folder == self._root else ():
            with suppress(BlockedError, ValueError, AttributeError):
                text = self._files.read(path) or b""
                if path.suffix == ".json":
                    found += [("var", name, [each]) for name, each in json.loads(text).items()]
                else:
                    found += [("var", name, each) for name, each in Document(path, text).attributes().items()]
        for kind, name, argument in found:
            module.given.setdefault((kind, name), []).append((module, argument, {}))

    def _named(self, module: _Module, kind: str, name: str, keys: Keys) -> Values:
        key = (module, kind, name, keys)
        if key not in self._values:
            if module not in self._indexed:
                self._index(module)
            # This ends a cycle.
            self._values[key] = UNKNOWN
            given = module.given.get((kind, name), [])
            values = [self._value(owner, each, self._each(owner, beside), keys) for owner, each, beside in given]
            # A root's variable can be set from anywhere.
            is_open = module.folder == self._root if kind == "var" else kind == "local" and not values
            self._values[key] = union([*values, UNKNOWN] if is_open else values)
        return self._values[key]

    def _look_up(self, module: _Module, names: Keys) -> Values:
        match names:
            case ["path", "module"]:
                return frozenset({relative(module.folder, self._root)})
            case ["path", "root" | "cwd"]:
                return frozenset(".")
            case ["terraform", "workspace"] | ["count", "index"]:
                return frozenset(ANY_NAME)
            case ["local" | "var" as kind, name, *keys]:
                return self._named(module, kind, name, tuple(keys))
            case ["module", name, first, *rest] if module.calls.get(name):
                # The first may be the key of an instance.
                outputs = [(first, *rest), *([tuple(rest)] if rest else [])]
                called = module.calls[name]
                return union(self._named(each, "output", way[0], way[1:]) for each in called for way in outputs)
        return UNKNOWN

    def _each(self, module: _Module, arguments: Mapping[str, Argument]) -> dict[str, Parts]:
        return {"each": self._iterator(module, arguments["for_each"], {})} if "for_each" in arguments else {}

    def _iterator(self, module: _Module, collection: Argument, bound: Mapping[str, Parts]) -> Parts:
        return lambda keys: self._value(module, collection, bound, (KEY,) if keys == ("key",) else (ITEM, *keys[1:]))

    def _value(self, module: _Module, argument: Argument, bound: Mapping[str, Parts], keys: Keys = ()) -> Values:
        if not isinstance(argument, list):
            return Evaluator(lambda names: self._look_up(module, names), self._read, bound).value(argument, keys)
        return union(
            self._value(module, _template(text), bound) if "${" in text else frozenset({text})
            for text in _strings(argument)
        )

    def _top_block(self, module: _Module, block: Block | JsonBlock) -> None:
        kind, arguments = block.kind, _arguments(block)
        bound, bases = self._each(module, arguments), [self._root]
        use: _BlockUse = "by name"
        if kind in ("locals", "variable") or (kind == "module" and any(map(module.calls.get, block.labels))):
            # These only hand a value on. What counts is where it ends up.
            use = None
        elif kind == "module" or (kind, *block.labels[:1]) == ("data", "external"):
            use = "tree"
            folders = self._value(module, arguments["working_dir"], bound) if "working_dir" in arguments else ()
            bases += [self._root / each for each in folders]
        elif kind == "output":
            use = "mention"
        self._body(module, block, bound, use, bases)

    def _body(
        self,
        module: _Module,
        block: Block | JsonBlock,
        bound: Mapping[str, Parts],
        use: _BlockUse,
        bases: Sequence[Path],
    ) -> None:
        for name, argument in _arguments(block).items():
            values = self._value(module, argument, bound)
            # In JSON a nested block looks like a value, so the names of its arguments count too.
            names = " ".join([name, *_strings(argument, keys_only=True)])
            if use and name != "for_each":
                by_name: Use = "tree" if _TAKES_A_PATH.search(names) else "mention"
                self._note(values, by_name if use == "by name" else use, bases)
        for inner in block.blocks() if isinstance(block, Block) else ():
            more = {}
            if inner.kind == "dynamic" and inner.labels and "for_each" in (arguments := _arguments(inner)):
                iterator = inner.expression("iterator") or inner.labels[0]
                more = {iterator: self._iterator(module, arguments["for_each"], bound)}
            # No provisioner runs in a copy.
            self._body(module, inner, {**bound, **more}, None if inner.kind == "provisioner" else use, bases)

    def _read(self, function: str, paths: Values) -> None:
        self._note(paths, "file" if function else "tree", [self._root])
        for path in paths if function else ():
            if path.startswith(f"{ANY}/") and path.strip(f"{ANY}{ANY_NAME}/"):
                self.endings.add(path[1:])
            elif function in ("file", "templatefile") and not WILDCARD.search(path):
                self.data.add(normalised(self._root / path))

    def _note(self, values: Values, use: Use, bases: Sequence[Path]) -> None:
        for value in (each.replace("\\", "/") for each in values if ".." in each):
            lines = _PATH_UP.findall(value)
            # A space may be part of a name, or end it.
            for path in {value, *lines, *(re.split(r"""[\s"';)]""", each)[0] for each in lines)}:
                if path.startswith(f"{ANY}/.."):
                    # It starts from a folder that we do not know, which is likely to be a module's.
                    self.paths.update((f"{each}{path[1:]}", use) for each in self._modules)
                elif not path.startswith(("/", ANY, ANY_NAME)):
                    self.paths.update((f"{base}/{path}", use) for base in bases)

    def _by_text(self, module: _Module) -> None:
        if module.folder in self._root.parents:
            self.paths.add((str(module.folder), "tree"))
        for path in (each for text in module.texts.values() for each in paths_in_text(text)):
            self.paths.update((f"{base}/{path}", "tree") for base in (module.folder, self._root))


def _parse(path: Path, text: bytes) -> list[Block | JsonBlock]:
    if path.suffix != ".json":
        return [*Document(path, text).blocks()]
    file = JsonFile(path, text, path.name)
    return [each for kind in _KINDS.split() for each in file.blocks(kind)]


def _arguments(block: Block | JsonBlock) -> Mapping[str, Argument]:
    if isinstance(block, JsonBlock):
        return {name: [each] for name, each in block.body.items()}
    return block.attributes()


def _strings(value: Any, keys_only: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        yield from _strings([*value.values()], keys_only)
    elif isinstance(value, list):
        yield from (text for each in value for text in _strings(each, keys_only))
    elif not keys_only:
        yield value if isinstance(value, str) else json.dumps(value)


def _template(text: str) -> Argument:
    """A string of the JSON syntax is a template, as a heredoc is."""
    document = Document(Path("template"), f"a = <<END_OF_JSON\n{text}\nEND_OF_JSON\n".encode(errors="replace"))
    return document.attributes()["a"]
