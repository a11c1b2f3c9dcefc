"""Edits to a block or a file. Each keeps to the file's indentation, and changes nothing outside its range."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from migrator._errors import BlockedError
from migrator._hcl.document import BOM, Block, Document, members
from migrator._hcl.syntax import Node, children, inner_expressions, text_of, unwrapped
from migrator._hcl.traversals import object_items
from migrator._hcl.values import assignment_lines, to_hcl

_LONGEST_LIST = 72
_LINE_END = re.compile(rb"[ \t]*\r?\n")


def add_ignored(block: Block, names: Sequence[str]) -> list[str]:
    """Add names to `lifecycle.ignore_changes`, and return those that were not covered yet."""
    lifecycle = next(iter(block.blocks("lifecycle")), None)
    present = ignored(block)
    missing = [name for name in dict.fromkeys(names) if not is_covered(name, present)]
    if not missing:
        return []
    if lifecycle is None:
        add_lines(block, block_lines("lifecycle", _list_lines("ignore_changes", missing)))
    elif (expression := lifecycle.attributes().get("ignore_changes")) is None:
        add_lines(lifecycle, _list_lines("ignore_changes", missing))
    else:
        _extend_list(block.document, _list_node(block.document, expression), missing)
    return missing


def ignored(block: Block) -> list[str]:
    for lifecycle in block.blocks("lifecycle"):
        if expression := lifecycle.attributes().get("ignore_changes"):
            if block.document.source(expression) == "all":
                return ["all"]
            items = inner_expressions(_list_node(block.document, expression))
            return [text_of(e)[1:-1] if unwrapped(e).type == "string_lit" else text_of(e) for e in items]
    return []


def is_covered(name: str, ignored_names: Sequence[str]) -> bool:
    return any(each in ("all", name) or name.startswith((f"{each}[", f"{each}.")) for each in ignored_names)


def set_attribute(block: Block, name: str, expression: str) -> None:
    node = block.attributes()[name]
    block.document.splice(node.start_byte, node.end_byte, expression)


def remove_attribute(document: Document, expression: Node) -> None:
    assert expression.parent
    _remove(document, expression.parent.start_byte, expression.parent.end_byte)


def assignments(attributes: Mapping[str, str]) -> list[str]:
    """Lines with their equals signs aligned, as `terraform fmt` wants them."""
    width = max(map(len, attributes), default=0)
    return [f"{name:<{width}} = {expression}" for name, expression in attributes.items()]


def block_lines(header: str, body: Sequence[str]) -> list[str]:
    """A block's lines. A leading tab stands for one level of the file's own indentation."""
    return [f"{header} {{", *(f"\t{line}" if line else "" for line in body), "}"]


def spaced(paragraphs: Iterable[Sequence[str]]) -> list[str]:
    """Their lines, with a blank one between each two that are not empty."""
    return [line for each in paragraphs if each for line in ("", *each)][1:]


def add_lines(block: Block, lines: Sequence[str]) -> None:
    """Add a paragraph at the end of a block, or above a `lifecycle` that ends it."""
    document = block.document
    opening, closing = children(block.node, "block_start", "block_end")
    outer = document.indent_at(block.node.start_byte)
    content = members(block.node)
    first = next((member for member in content if document.starts_line(member.start_byte)), None)
    inner = document.indent_at(first.start_byte) if first else outer + indent_unit(document)
    paragraph = _indented(lines, inner, inner.removeprefix(outer) or indent_unit(document))
    if not document.starts_line(closing.start_byte):
        inside = document.text[opening.end_byte : closing.start_byte]
        gap = "\n\n" if inside.strip() else "\n"
        document.splice(opening.end_byte + len(inside.rstrip()), closing.start_byte, f"{gap}{paragraph}{outer}")
        if inside.strip() and b"\n" not in inside[: len(inside) - len(inside.lstrip())] and not first:
            document.splice(opening.end_byte, closing.start_byte - len(inside.lstrip()), f"\n{inner}")
        return
    at = document.line_start(closing.start_byte)
    if content and content[-1].type == "block" and Block(document, content[-1]).kind == "lifecycle":
        above = document.line_start(content[-1].start_byte)
        if _after_blank_line(document, above):
            document.splice(above, above, paragraph + "\n")
            return
    document.splice(at, at, ("\n" if content and not _after_blank_line(document, at) else "") + paragraph)


def set_items(document: Document, find: Callable[[], Node], values: Mapping[str, Any]) -> None:
    """Set keys of an object that is written out. `find` gives its expression anew, since an edit makes it stale."""
    new = {}
    for name, value in values.items():
        if node := (object_items(find()) or {}).get(name):
            document.splice(node.start_byte, node.end_byte, to_hcl(value))
        else:
            new[name] = value
    if not new:
        return
    node = find()
    items, closing = list((object_items(node) or {}).values()), node.end_byte - 1
    if document.starts_line(closing):
        at, indent, unit = document.line_start(closing), document.indent_at(closing), indent_unit(document)
        gap = "\n" if items and not _after_blank_line(document, at) else ""
        document.splice(at, at, gap + _indented(assignment_lines(new), indent + unit, unit))
    else:
        pairs = ", ".join(f"{name} = {to_hcl(value)}" for name, value in new.items())
        at = items[-1].end_byte if items else node.start_byte + 1
        document.splice(at, at, f", {pairs}" if items else f" {pairs} ")


def replace_block(block: Block, lines: Sequence[str]) -> None:
    indent = block.document.indent_at(block.node.start_byte)
    text = _indented(lines, indent, indent_unit(block.document)).strip()
    block.document.splice(block.node.start_byte, block.node.end_byte, text)


def add_after(block: Block, lines: Sequence[str]) -> int:
    """Add a block below this one, past any comment on its last line. Returns where it begins."""
    document = block.document
    text = _indented(lines, document.indent_at(block.node.start_byte), indent_unit(document))
    rest = re.compile(rb"(?:[ \t]|/\*.*?\*/)*(?:(?:#|//)[^\r\n]*)?", re.DOTALL).match(
        document.text, block.node.end_byte
    )
    assert rest
    document.splice(rest.end(), rest.end(), "\n\n" + text.rstrip("\n"))
    return rest.end() + 2 * len(document.newline)


def append_block(document: Document, lines: Sequence[str]) -> None:
    end = len(document.text)
    gap = "" if document.text.endswith(b"\n") else "\n"
    if not _after_blank_line(document, end):
        gap += "\n"
    if not document.text.removeprefix(BOM):
        gap = ""
    document.splice(end, end, gap + _indented(lines, "", indent_unit(document)))


def remove_block(block: Block) -> None:
    _remove(block.document, block.node.start_byte, block.node.end_byte)


def remove_nested(block: Block) -> None:
    """Take out a block with the blank line that `add_after` or `add_lines` put above it."""
    document, start = block.document, block.node.start_byte
    if document.starts_line(start) and _after_blank_line(document, document.line_start(start)):
        start = len(document.text[: document.line_start(start)].removesuffix(b"\n").removesuffix(b"\r"))
        if rest := _LINE_END.match(document.text, block.node.end_byte):
            document.splice(start, rest.end(), "")
            return
    remove_block(block)


def remove_item(document: Document, item: Node) -> None:
    """Take one expression out of a list, with its comma."""
    following = item.next_sibling
    while following and following.type == "comment":
        following = following.next_sibling
    start, end, previous = item.start_byte, item.end_byte, item.prev_sibling
    if following and following.type == ",":
        if document.text[end : following.start_byte].strip():
            document.splice(following.start_byte, following.end_byte, "")
        else:
            end = following.end_byte
            end += len(document.text[end:]) - len(document.text[end:].lstrip(b" "))
    elif previous and previous.type == "," and not document.starts_line(start):
        start = previous.start_byte
    _remove(document, start, end)


def indent_unit(document: Document) -> str:
    first = re.search(rb"\{[ \t]*\r?\n(?:[ \t]*\r?\n)*([ \t]+)\S", document.original or b"")
    return first[1].decode() if first else "  "


def _remove(document: Document, start: int, end: int) -> None:
    rest = _LINE_END.match(document.text, end)
    if rest and document.starts_line(start):
        start, end = document.line_start(start), rest.end()
        blank = re.compile(rb"\r?\n").match(document.text, end)
        if blank and (start == 0 or _after_blank_line(document, start)):
            end = blank.end()
    document.splice(start, end, "")


def _after_blank_line(document: Document, offset: int) -> bool:
    return document.text.endswith((b"\n\n", b"\n\r\n"), 0, offset)


def _indented(lines: Sequence[str], indent: str, unit: str) -> str:
    def one(line: str) -> str:
        text = line.lstrip("\t")
        return f"{indent}{unit * (len(line) - len(text))}{text}\n" if text else "\n"

    return "".join(map(one, lines))


def _list_lines(name: str, items: Sequence[str]) -> list[str]:
    if len(", ".join(items)) <= _LONGEST_LIST:
        return [f"{name} = [{', '.join(items)}]"]
    return [f"{name} = [", *(f"\t{item}," for item in items), "]"]


def _list_node(document: Document, expression: Node) -> Node:
    if (node := unwrapped(expression)).type != "tuple":
        raise BlockedError(
            f"{document.where(expression.start_byte)}: ignore_changes is neither a list nor `all`",
            "Write it as a plain list of attribute names.",
        )
    return node


def _extend_list(document: Document, node: Node, names: Sequence[str]) -> None:
    items, closing = inner_expressions(node), node.children[-1]
    last = items[-1] if items else None
    if not document.starts_line(closing.start_byte):
        at = last.end_byte if last else node.children[0].end_byte
        document.splice(at, at, (", " if last else "") + ", ".join(names))
        return
    indent = document.indent_at(closing.start_byte) + indent_unit(document)
    if last and document.starts_line(last.start_byte):
        indent = document.indent_at(last.start_byte)
    needs_comma = last and not any(c.type == "," and c.start_byte >= last.end_byte for c in node.children)
    at = document.line_start(closing.start_byte)
    document.splice(at, at, "".join(f"{indent}{name},\n" for name in names))
    if last and needs_comma:
        document.splice(last.end_byte, last.end_byte, ",")
