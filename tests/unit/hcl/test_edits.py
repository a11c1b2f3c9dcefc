import random
import textwrap
from pathlib import Path

import pytest

from migrator import BlockedError
from migrator._hcl.backend import BACKEND, without
from migrator._hcl.diff import safe_diff
from migrator._hcl.document import BOM, Document
from migrator._hcl.edits import add_ignored, ignored, remove_item
from migrator._hcl.references import find_references


def document(text):
    return Document(Path("main.tf"), text if isinstance(text, bytes) else textwrap.dedent(text).encode())


def ignoring(text, *names):
    edited = document(text)
    add_ignored(edited.blocks("resource", "t", "n")[0], names or ["a", "b"])
    return edited


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("{\n  x = 1 # why\n}", "{\n  x = 1 # why\n\n  lifecycle {\n    ignore_changes = [a, b]\n  }\n}"),
        ("{\n\tx = 1\n}", "{\n\tx = 1\n\n\tlifecycle {\n\t\tignore_changes = [a, b]\n\t}\n}"),
        ("{}", "{\n  lifecycle {\n    ignore_changes = [a, b]\n  }\n}"),
        ("{ x = 1 }", "{\n  x = 1\n\n  lifecycle {\n    ignore_changes = [a, b]\n  }\n}"),
        (
            "{\n  lifecycle { prevent_destroy = true }\n}",
            "{\n  lifecycle {\n    prevent_destroy = true\n\n    ignore_changes = [a, b]\n  }\n}",
        ),
        (
            "{\n  lifecycle {\n    ignore_changes = [b] # c\n  }\n}",
            "{\n  lifecycle {\n    ignore_changes = [b, a] # c\n  }\n}",
        ),
        ("{\n  lifecycle {\n    ignore_changes = []\n  }\n}", "{\n  lifecycle {\n    ignore_changes = [a, b]\n  }\n}"),
        (
            "{\n  lifecycle {\n    ignore_changes = [\n      z # c, ]\n    ]\n  }\n}",
            "{\n  lifecycle {\n    ignore_changes = [\n      z, # c, ]\n      a,\n      b,\n    ]\n  }\n}",
        ),
        ("{\n  lifecycle {\n    ignore_changes = all\n  }\n}", None),
        ('{\n  lifecycle {\n    ignore_changes = ["a", b]\n  }\n}', None),
    ],
)
def test_ignore_changes_is_merged_into_what_is_there(before, after):
    assert ignoring(f'resource "t" "n" {before}').text.decode() == f'resource "t" "n" {after or before}'


def test_key_of_an_ignored_map_is_covered():
    assert not ignoring('resource "t" "n" {\n lifecycle {\n ignore_changes = [tags]\n }\n}', 'tags["a"]').changed


def test_unreadable_file_is_refused_with_its_line():
    with pytest.raises(BlockedError, match=r"main\.tf:\d: this file cannot be edited safely"):
        ignoring('resource "t" "n" {\n  x = [\n}\n')


def test_references_are_found_only_in_code():
    text = """
        # t.n.id
        output "o" {
          description = "t.n.id"
          value       = [t.n.id, "${t.n[0].arn}", 1 + t.n.size, !t.n.on, data.t.n.id, t.nn.id, t.n-x.id, "$${t.n.id}"]
          other       = <<-E
            t.n.id ${t.n["k"].name}
          E
        }
    """
    found = find_references(document(text), "t.n")
    assert [(each.key, each.attribute) for each in found] == [
        ("", "id"),
        ("0", "arn"),
        ("", "size"),
        ("", "on"),
        ('"k"', "name"),
    ]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[t.n]", "[]"),
        ("[t.n, a.b]", "[a.b]"),
        ("[a.b, t.n]", "[a.b]"),
        ("[\n  a.b,\n  t.n,\n]", "[\n  a.b,\n]"),
        ("[\n  t.n, # why\n  a.b\n]", "[\n  # why\n  a.b\n]"),
        ("[t.n /* why */, a.b]", "[ /* why */ a.b]"),
    ],
)
def test_item_leaves_a_list_with_its_comma(before, after):
    edited = document(f"x {{\ndepends_on = {before}\n}}\n")
    remove_item(edited, find_references(edited, "t.n")[0].list_item)
    assert edited.text.decode() == f"x {{\ndepends_on = {after}\n}}\n"


def test_diff_shows_neither_removed_text_nor_the_rest_of_an_edited_line():
    edited = document('resource "t" "m" {\n  password = "planted"\n}\nx {\n  url = "planted@${t.m.id}" # planted\n}\n')
    (reference,) = find_references(edited, "t.m")
    edited.splice(reference.node.start_byte, reference.end, "data.t.m.id")
    edited.splice(0, edited.blocks()[0].node.end_byte, "removed {}")
    assert (
        safe_diff(edited)
        == "@@ line 1 @@\n- … 3 lines\n+ removed {}\n@@ line 5 @@\n- … 1 line\n+   url = …data.t.m.id…"
    )


def test_diff_of_an_insertion_has_no_removed_line():
    assert safe_diff(ignoring('resource "t" "n" {\n  x = 1\n}\n')) == (
        "@@ line 3 @@\n+\n+   lifecycle {\n+     ignore_changes = [a, b]\n+   }"
    )


def test_backend_is_dropped_from_both_syntaxes():
    assert (
        without(BACKEND, Path("a.tf"), b'terraform {\n  backend "s3" {}\n  x = 1\n}\n') == b"terraform {\n  x = 1\n}\n"
    )
    assert without(BACKEND, Path("a.tf.json"), b'{"terraform": [{"backend": {"s3": {}}}]}') == b'{"terraform": [{}]}'


_MEMBERS = [
    "x{n} = 1",
    'x{n} = "}} lifecycle {{ é 日本 ${{var.a}}" # ]',
    "x{n} = <<-E\n  lifecycle {{\n  }}\nE",
    "x{n} = {{ lifecycle = {{ ignore_changes = [q] }} }}",
    "x{n} = provider::aws::arn_parse(var.a).region",
    "// комментарий }}",
    "/* {{\n*/",
    "nested {{\n  lifecycle {{}}\n}}",
    "",
]
_LIFECYCLES = [
    "",
    "lifecycle {}",
    "lifecycle { ignore_changes = [z] }",
    "lifecycle { /* c */ }",
    "lifecycle { # c\n}",
    "lifecycle {\n  create_before_destroy = true\n}",
    "lifecycle {\n  ignore_changes = [\n  ]\n}",
    'lifecycle {\n  ignore_changes = [\n    tags["é"], # c\n    z]\n}',
    "lifecycle {\n  ignore_changes = [a,]\n}",
    "lifecycle {\n  ignore_changes = [\n    z /* c */\n    # d\n  ]\n}",
]


def generated(rng):
    def block(name):
        members = [rng.choice(_MEMBERS).format(n=n) for n in range(rng.randrange(4))]
        members.insert(rng.randrange(len(members) + 1), rng.choice(_LIFECYCLES))
        return f'resource "t" "{name}" {{\n' + textwrap.indent("\n".join(members), indent) + "\n}"

    indent = rng.choice(["  ", "    ", "\t"])
    text = "\n".join([block("before"), block("n"), block("after")]) + rng.choice(["", "\n", " # end"])
    return rng.choice([b"", BOM]) + text.replace("\n", rng.choice(["\n", "\r\n"])).encode()


def is_subsequence(short, long):
    remaining = iter(long)
    return all(byte in remaining for byte in short)


@pytest.mark.parametrize("seed", range(4))
def test_edit_parses_is_idempotent_and_keeps_every_other_byte(seed):
    rng = random.Random(seed)
    for _ in range(100):
        original = generated(rng)
        target = document(original).blocks("resource", "t", "n")[0]
        had = ignored(target)

        edited = ignoring(original)

        assert set(ignored(edited.blocks("resource", "t", "n")[0])) == {*had, "a", "b"}
        assert edited.text.startswith(original[: target.node.start_byte])
        assert edited.text.endswith(original[target.node.end_byte :])
        assert is_subsequence(b"".join(original.split()), edited.text)
        assert b"\r\n" not in original or b"\n" not in edited.text.replace(b"\r\n", b"")
        assert not ignoring(edited.text).changed
        assert "日本" not in safe_diff(edited)
