"""Works out which strings inside a sensitive attribute are the sensitive ones.

Terraform marks all of `container_definitions` when one value in it is sensitive. A string there counts as plain only
if it can be put together from text that is in the open: the code, its templates, and unmarked values of the state.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from migrator._hcl.document import Document, descendants
from migrator._hcl.module import Module
from migrator._hcl.syntax import call_arguments, inner_expressions, object_pairs, parse_expression, text_of, unwrapped
from migrator._hcl.tree import Tree
from migrator._hcl.values import plain_string, unescaped
from migrator._owners.terraform.root import Root
from migrator._owners.terraform.variables import environment_variables, var_files_of
from migrator._secrets import strings_in
from migrator.sdk import BlockedError

_TEMPLATES = (".json", ".tpl", ".tftpl", ".tmpl", ".yaml", ".yml")
SHORTEST_PART = 6
_LONGEST_PIECE = 300


class Sensitivity:
    def __init__(self, known: set[str], open_text: set[str]) -> None:
        self.known = known - {""}
        self._pieces = open_text

    def holds_known_secret(self, value: str) -> bool:
        return any(secret == value or (len(secret) >= SHORTEST_PART and secret in value) for secret in self.known)

    def is_in_the_open(self, value: str) -> bool:
        reachable = {0}
        for start in range(len(value)):
            if start in reachable:
                ends = range(start + 1, min(len(value), start + _LONGEST_PIECE) + 1)
                reachable.update(end for end in ends if value[start:end] in self._pieces)
        return value in self._pieces or len(value) in reachable


def read_sensitivity(root: Root) -> Sensitivity:
    tree, state = root.tree(), root.state()
    module, modules = tree.root, list(dict.fromkeys(each for _, each in tree.local_modules()))
    var_files = var_files_of(root)
    given = environment_variables(root)
    known = set(strings_in(state.sensitive_values()))
    for variable in module.blocks("variable"):
        if variable.expression("sensitive") == "true":
            name = variable.labels[0]
            known |= {*strings_in([given.get(name), root.spec.vars.get(name)]), *_literals_in_text(given.get(name, ""))}
            known.update(_literals(variable.expression("default") or ""))
            known.update(text for path in var_files for text in _assigned(path, name))
    known.update(_given_to_modules(tree))
    known.update(text for each in modules for argument in _calls(each, "sensitive") for text in _literals(argument))
    texts = [path.read_text(errors="replace") for path in var_files]
    for each in modules:
        texts += [document.text.decode(errors="replace") for document in each.documents()]
        texts += [path.read_text(errors="replace") for path in _templates(each)]
    open_text = {piece for text in texts for piece in _pieces(text)} | set(strings_in([given, root.spec.vars]))
    for instance in state.instances.values():
        open_text.update(strings_in({k: v for k, v in instance.attributes.items() if k not in instance.sensitive}))
    return Sensitivity(known, open_text)


def _given_to_modules(tree: Tree) -> Iterator[str]:
    """What is written in the code for the sensitive variables of modules."""
    for calls, caller in tree.local_modules():
        for call in caller.blocks("module"):
            # A module that is not installed has no variables to read, and no plan would get past it.
            with suppress(BlockedError):
                module = tree.module((*calls, call.labels[0]))
                for variable in module.blocks("variable") if module else ():
                    if variable.expression("sensitive") == "true":
                        yield from _literals(
                            call.expression(variable.labels[0]) or variable.expression("default") or ""
                        )


def _literals(expression: str) -> Iterator[str]:
    """The quoted strings, heredocs and numbers of an expression, without the keys of maps and indexes."""
    if not (parsed := parse_expression(expression)):
        yield from _literals_in_text(expression)
        return
    nodes = list(descendants(parsed))
    keys = {unwrapped(key) for each in nodes for key, _ in object_pairs(each)}
    indexes = {unwrapped(index) for each in nodes if each.type == "new_index" for index in inner_expressions(each)}
    for node in nodes:
        if node.type in ("string_lit", "quoted_template") and node not in keys:
            yield unescaped(text_of(node)[1:-1])
        elif node.type == "numeric_lit" and node not in indexes:
            yield text_of(node)
        elif node.type in ("heredoc_template", "comment"):
            yield from _literals_in_text(text_of(node))


def _literals_in_text(text: str) -> list[str]:
    """The same, of text that has no grammar, such as a template or what the environment gives a variable."""
    quoted = r'"((?:\\.|[^"\\\n])*)"(\s*[=:](?!=))?'
    strings = [unescaped(each) for each, is_key in re.findall(quoted, text) if not is_key]
    heredocs = [body.strip() for _, body in re.findall(r"<<-?(\w+)\r?\n(.*?)\n\s*\1\b", text, re.DOTALL)]
    return strings + heredocs + re.findall(r"(?<![\w.\[])\d+(?:\.\d+)?\b", re.sub(quoted, "", text))


def _assigned(path: Path, name: str) -> list[str]:
    content = path.read_bytes()
    if name.encode() not in content:
        return []
    if path.suffix == ".json":
        return list(strings_in(json.loads(content).get(name)))
    document = Document(path, content)
    node = document.attributes().get(name)
    return list(_literals(document.source(node))) if node else []


def _calls(module: Module, function: str) -> Iterator[str]:
    """The first argument of each call of a function."""
    for document in module.documents(f"{function}("):
        for node in descendants(document.root):
            if node.type == "function_call" and document.source(node.children[0]) == function:
                yield from map(document.source, call_arguments(node)[0][:1])


def _templates(module: Module) -> Iterator[Path]:
    for argument in _calls(module, "templatefile"):
        name = plain_string(argument.replace('"${path.module}/', '"').replace('"${path.root}/', '"')) or ""
        if name.endswith(_TEMPLATES) and (module.folder / name).is_file():
            yield module.folder / name


def _pieces(text: str) -> Iterator[str]:
    """Whole quoted strings, their parts between interpolations, and bare numbers and booleans."""
    for quoted in re.findall(r'"((?:\\.|[^"\\\n])*)"', text):
        yield from map(unescaped, re.split(r"(?<!\$)\$\{[^}]*\}", quoted))
    yield from re.findall(r"=\s*(\d{2,}|true|false)\b", text)
