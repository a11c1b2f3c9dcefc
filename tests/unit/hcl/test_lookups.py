"""After any splices, a file that is parsed in parts and searched by word reads like one that is parsed whole."""

import random
from pathlib import Path

import pytest

from migrator._hcl.document import Document
from migrator._hcl.edits import add_after, add_ignored, remove_block
from migrator._hcl.references import find_references

BODIES = [
    "",
    "a = t.r1.id",
    "a = <<-E\n  ${t . r2.id} t.r3 é\n  E",
    '# t.r1\n  a = "t.r2"',
    "a = [1-t.r3.n, my_t.r1, x.t.r1]",
]


def seen(document):
    places = [(e.node.start_byte, e.end) for n in range(4) for e in find_references(document, f"t.r{n}")]
    return places, [(each.labels, each.node.byte_range) for each in document.blocks()]


@pytest.mark.parametrize("seed", range(25))
def test_lookups_after_edits(seed):
    pick = random.Random(seed)
    blocks = [f'# r{n}\nresource "t" "r{n}" {{\n  {pick.choice(BODIES)}\n}}\n' for n in range(30)]
    text = pick.choice(["", "\ufeff"]) + "\n".join(blocks).replace("\n", pick.choice(["\n", "\r\n"]))
    document = Document(Path("main.tf"), text.encode())
    for number in range(20):
        block = pick.choice(document.blocks())
        assert [each.node.byte_range for each in document.blocks("resource", *block.labels)] == [block.node.byte_range]
        edits = [remove_block, lambda each: add_ignored(each, ["a"])]
        pick.choice([*edits, lambda each, n=number: add_after(each, [f'resource "t" "new{n}" {{}}'])])(block)
        assert seen(document) == seen(Document(document.path, document.text))
        pieces = (e if isinstance(e, bytes) else document.original[e.start : e.stop] for e in document.pieces)
        assert b"".join(pieces) == document.text
