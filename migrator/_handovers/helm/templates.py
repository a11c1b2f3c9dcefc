"""Which values of a `values` document do not depend on anything sensitive, by the code that made the document.

Terraform marks the whole document when one variable of its `templatefile` or `yamlencode` is sensitive. Whatever
cannot be followed through the code counts as sensitive.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from migrator._hcl.document import Block, Document, ancestors, descendants
from migrator._hcl.literals import NotLiteral, literal
from migrator._hcl.syntax import Node, call_arguments, children, inner_expressions, object_pairs, text_of, unwrapped
from migrator._hcl.traversals import attribute_name, variables
from migrator._hcl.tree import Calls, Tree
from migrator._hcl.values import unescaped
from migrator._owners.helm.values import parse_values
from migrator._owners.terraform.address import Address, without_keys
from migrator._owners.terraform.state import Instance, State
from migrator._system.kubernetes_objects import Field, leaves
from migrator.sdk import BlockedError

# What stands in a template for each interpolation.
_PLAIN, _SENSITIVE = "zzPlainValuezz", "zzSensitiveValuezz"
# An old state does not mark what a provider's schema calls sensitive, so only these attributes are trusted.
_IDENTIFYING = re.compile(r"(^|_)(id|arn|name|address|endpoint|host|hostname|fqdn|port|region|bucket|email)s?$")
_DEEPEST = 20


@dataclass(frozen=True)
class _Expression:
    calls: Calls
    document: Document
    node: Node
    # How many references have been followed to it.
    depth: int = 0

    def at(self, node: Node) -> "_Expression":
        return replace(self, node=node)

    @property
    def core(self) -> Node:
        return unwrapped(self.node)

    def items(self) -> list["_Expression"]:
        return [*map(self.at, inner_expressions(self.core))]

    def arguments(self, function: str) -> list["_Expression"]:
        """Empty unless it is a call of that function."""
        return [*map(self.at, call_arguments(self.core)[0])] if _is_call(self.core, function) else []

    def entries(self) -> dict[str, "_Expression"]:
        """Empty unless it is an object."""
        return {text_of(key).strip('"'): self.at(value) for key, value in object_pairs(self.core)}


class Templates:
    def __init__(self, tree: Tree, state: State) -> None:
        self._tree = tree
        self._state = state

    def plain_paths(self, instance: Instance) -> dict[int, set[Field]]:
        """By the index of the document in `values`."""
        address, texts = Address.parse(instance.address), instance.attributes.get("values") or []
        found: dict[int, set[Field]] = {}
        written = self._attribute(address.calls, address.block, "values", 0)
        written = written and self._resolved(written)
        items = written.items() if written and written.core.type == "tuple" else []
        for index, (item, text) in enumerate(zip(items, texts, strict=True) if len(items) == len(texts) else ()):
            try:
                outline, has_directives = self._outline(self._resolved(item))
                found[index] = set(_matching(parse_values(text), outline, has_directives))
            except (BlockedError, NotLiteral, OSError, UnicodeError):
                continue
        return found

    def _outline(self, written: _Expression) -> tuple[Any, bool]:
        """The document with a stand-in for each computed part, and whether `for` or `if` may have shifted its lists."""
        if arguments := written.arguments("yamlencode") or written.arguments("jsonencode"):
            return self._data(arguments[0]), False
        if len(arguments := written.arguments("templatefile")) != 2:
            raise NotLiteral
        path, given = self._path(arguments[0]), self._resolved(arguments[1])
        template = Document(path, b"x = <<END_OF_TEMPLATE\n%s\nEND_OF_TEMPLATE\n" % path.read_bytes())
        plain = {name for name, value in given.entries().items() if self._is_plain(value)}
        text = _with_stand_ins(template, plain).split("\n", 1)[1].removesuffix("END_OF_TEMPLATE\n")
        outline = parse_values(text)
        # Of two equal keys, as in the branches of an `if`, YAML keeps one.
        uses = sum(line.count(_SENSITIVE) for line in text.splitlines() if not line.lstrip().startswith("#"))
        if str(outline).count(_SENSITIVE) < uses:
            raise NotLiteral
        return outline, any(each.type == "template_directive" for each in descendants(template.root))

    def _data(self, written: _Expression) -> Any:
        written = self._resolved(written)
        if written.core.type == "object":
            return {key: self._data(value) for key, value in written.entries().items()}
        if written.core.type == "tuple":
            return [*map(self._data, written.items())]
        return _PLAIN if self._is_plain(written) else _SENSITIVE

    def _path(self, written: _Expression) -> Path:
        module, root = self._tree.module(written.calls), self._tree.root.folder
        places = {"path.module": module.folder if module else root, "path.root": root, "path.cwd": root}
        if written.core.type != "quoted_template":
            return root / str(literal(written.document, written.node))
        text = ""
        for part in written.core.children[1:-1]:
            inner = [text_of(each) for each in inner_expressions(part)]
            if part.type != "template_literal" and not (inner and inner[0] in places):
                raise NotLiteral
            text += str(places[inner[0]].absolute()) if inner else unescaped(text_of(part))
        return root / text

    def _resolved(self, written: _Expression) -> _Expression:
        """What a local or a module's variable stands for."""
        names = text_of(written.node).split(".")
        if len(names) == 2 and names[0] in ("local", "var") and (source := self._source(written, names)):
            return self._resolved(source)
        return written

    def _source(self, user: _Expression, names: list[str]) -> _Expression | None:
        """The expression that gives a reference its value. None if there is none, or it is declared sensitive."""
        calls, depth = user.calls, user.depth + 1
        if depth > _DEEPEST or len(names) < 2:
            return None
        if names[0] == "local":
            return self._attribute(calls, ("locals",), names[1], depth)
        if names[0] == "var" and calls and self._is_open(calls, "variable", names[1]):
            given = self._attribute(calls[:-1], ("module", calls[-1]), names[1], depth)
            return given or self._attribute(calls, ("variable", names[1]), "default", depth)
        if names[0] == "module" and len(names) > 2 and self._is_open((*calls, names[1]), "output", names[2]):
            return self._attribute((*calls, names[1]), ("output", names[2]), "value", depth)
        if names[0] == "each":
            block = next((each for each in ancestors(user.node) if each.type == "block"), None)
            node = Block(user.document, block).attributes().get("for_each") if block else None
            return replace(user, node=node, depth=depth) if node else None
        return None

    def _attribute(self, calls: Calls, header: tuple[str, ...], name: str, depth: int) -> _Expression | None:
        """None too where JSON or an override file has a say."""
        module = self._tree.module(calls)
        if not module or module.in_json(*header):
            return None
        found = [(each.document, node) for each in module.blocks(*header) if (node := each.attributes().get(name))]
        return _Expression(calls, *found[0], depth) if len(found) == 1 else None

    def _is_open(self, calls: Calls, kind: str, name: str) -> bool:
        module = self._tree.module(calls)
        blocks = module.blocks(kind, name) if module and not module.in_json(kind, name) else []
        return bool(blocks) and all(each.expression("sensitive") in (None, "false") for each in blocks)

    def _is_plain(self, written: _Expression) -> bool:
        try:
            return not _calls_sensitive(written.node) and all(
                self._is_plain_reference(written, names) for names in _references(written.node)
            )
        except BlockedError:
            # A module that is not installed.
            return False

    def _is_plain_reference(self, user: _Expression, names: list[str]) -> bool:
        if names[0] in ("path", "terraform", "count") or names[:2] == ["each", "key"]:
            return True
        if names[0] == "var" and not user.calls:
            return len(names) > 1 and self._is_open((), "variable", names[1])
        if names[0] in ("local", "var", "module", "each"):
            source = self._source(user, names)
            return source is not None and self._is_plain(source)
        length = 3 if names[0] == "data" else 2
        address = ".".join([*(f"module.{each}" for each in user.calls), *names[:length]])
        held = [each for each in self._state.instances.values() if without_keys(each.address) == address]
        is_identifying = len(names) == length + 1 and bool(_IDENTIFYING.search(names[-1]))
        return is_identifying and bool(held) and not any(names[-1] in each.sensitive for each in held)


def _is_call(node: Node, function: str) -> bool:
    return node.type == "function_call" and text_of(node.children[0]) == function


def _calls_sensitive(node: Node) -> bool:
    return any(_is_call(each, "sensitive") for each in descendants(node))


def _references(node: Node) -> Iterator[list[str]]:
    """Each as its names, without indexes. The variable of a `for` stands for what that goes through."""
    for each in variables(node):
        if _is_key(each):
            continue
        names, later = [text_of(each)], each.next_sibling
        while later and later.type in ("get_attr", "index"):
            if later.type == "get_attr":
                names.append(attribute_name(later))
            later = later.next_sibling
        if not (loop := _loop_of(each)):
            yield names
        elif loop.start_byte < node.start_byte:
            yield from _references(loop)


def _is_key(variable: Node) -> bool:
    holder = variable.parent
    if not (holder and holder.parent and len(holder.children) == 1):
        return False
    return holder.parent.type == "object_elem" and not holder.prev_sibling


def _loop_of(variable: Node) -> Node | None:
    for outer in ancestors(variable):
        for head in children(outer, "for_intro", "template_for_start"):
            declared = [text_of(each) for each in children(head, "identifier")]
            if head.end_byte <= variable.start_byte and text_of(variable) in declared:
                return head
    return None


def _with_stand_ins(template: Document, plain: Collection[str]) -> str:
    """Without its directives, so that each branch and the body of each loop stands once."""
    heads = ("template_for_start", "template_for_end", "template_if_intro", "template_else_intro", "template_if_end")
    text, position = b"", 0
    for node in descendants(template.root):
        if node.start_byte < position or node.type not in ("template_interpolation", *heads):
            continue
        # The grammar counts the space before a part as its own.
        start = node.end_byte - len(template.text[node.start_byte : node.end_byte].lstrip())
        text, position = text + template.text[position:start], node.end_byte
        if node.type not in heads:
            is_plain = all(names[0] in plain for names in _references(node))
            text += (_PLAIN if is_plain and not _calls_sensitive(node) else _SENSITIVE).encode()
    return (text + template.text[position:]).decode().replace("$${", "${").replace("%%{", "%{")


def _matching(document: Any, outline: Any, has_directives: bool) -> Iterator[Field]:
    def place(path: Field) -> Field:
        return tuple(0 if has_directives and isinstance(part, int) else part for part in path)

    written: dict[Field, list[Any]] = {}
    for path, value in leaves(outline):
        written.setdefault(place(path), []).append(value)
    for path, value in leaves(document):
        if _is_made_from(value, place(path), written):
            yield path


def _is_made_from(value: Any, path: Field, written: Mapping[Field, list[Any]]) -> bool:
    # A whole map or list may come from one variable.
    end = next((end for end in range(len(path), -1, -1) if path[:end] in written), None)
    if end is None or any(_SENSITIVE in str(each) for each in written[path[:end]]):
        return False
    if end < len(path):
        return all(each == _PLAIN for each in written[path[:end]])
    # The code may have changed since it was applied.
    return any(_fits(str(each), str(value)) for each in written[path])


def _fits(written: str, text: str) -> bool:
    """Whether its fixed parts are in the text, in their order. Spaces are left out, since directives strip them."""
    first, *others = ("".join(part.split()) for part in written.split(_PLAIN))
    rest = "".join(text.split())
    if not others or not rest.startswith(first):
        return rest == first
    rest = rest.removeprefix(first)
    for part in others[:-1]:
        if part not in rest:
            return False
        rest = rest[rest.index(part) + len(part) :]
    return rest.endswith(others[-1])
