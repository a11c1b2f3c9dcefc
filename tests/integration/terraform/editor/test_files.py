"""Files as people save them, and the syntaxes beside plain HCL."""

import json
import stat
from pathlib import Path

import pytest
from support import assert_ok, playbook, tf, write

import migrator

BOM = "\ufeff"
CODE = """/* заголовок */ variable "release" { default = 1 }
resource /* 種類 */ "terraform_data" "one" { input = var.release } # } שלום
resource terraform_data each { // {
  for_each = toset([ # é
    "a", /* ] */
    "b",
  ])
  input = <<-TEXT
    resource "terraform_data" "each" { ${var.release}
    }
  TEXT
  # last words
}
resource "terraform_data" "gone" {}
output "o" { value = [terraform_data.gone.id, terraform_data . each["a"].id, length(terraform_data.each)] }
"""
EDITS = [
    tf("ignore_changes", resources={"terraform_data.one": ["input"], 'terraform_data.each["a"]': ["input"]}),
    tf("forget", resources="terraform_data.gone"),
]
SAVED = {
    "plain": lambda text: text,
    "CRLF and BOM": lambda text: BOM + text.replace("\n", "\r\n"),
    "tabs, no final newline": lambda text: text.replace("  ", "\t").rstrip("\n"),
}


@pytest.mark.parametrize("way", SAVED)
def test_edit_keeps_the_form_and_mode_of_a_file_and_goes_back_to_its_bytes(shapes, way, monkeypatch):
    Path("my repo é").mkdir()
    monkeypatch.chdir("my repo é")
    file = write("infra/the main file.tf", "")
    file.write_bytes(SAVED[way](CODE).encode())
    file.chmod(0o640)
    shapes.create("")
    shapes.hand_over(*EDITS, tf("clean"))
    assert set(shapes.planned("-var=release=2")) == {'terraform_data.each["b"]'}
    text = file.read_bytes().decode()
    assert stat.S_IMODE(file.stat().st_mode) == 0o640
    assert text.count("\r\n") == (text.count("\n") if "CRLF" in way else 0)
    assert text.startswith(BOM) == ("BOM" in way)
    assert all(comment in text for comment in ("заголовок", "種類", "שלום", "last words"))
    shapes.go_back()


OVERRIDDEN = """
    variable "release" {
      default = 1
    }

    resource "terraform_data" "a" {
      input            = var.release
      triggers_replace = var.release
    }
"""
OVERRIDE = """
    resource "terraform_data" "a" {
      input = "over ${var.release}"

      lifecycle {
        ignore_changes = [triggers_replace]
      }
    }
"""


def test_edit_goes_into_the_override_that_has_the_last_word(shapes):
    write("infra/x_override.tf", OVERRIDE)
    shapes.create(OVERRIDDEN)
    steps = [
        tf("set", resources={"terraform_data.a": {"input": "new"}}),
        tf("clean"),
        tf("ignore_changes", resources={"terraform_data.a": ["input"]}),
    ]
    assert [each.path for each in shapes.hand_over(*steps).files][:-1] == ["infra/x_override.tf"]
    assert shapes.planned("-var=release=2") == {}


def test_setting_what_is_ignored_is_warned_of(shapes):
    write("infra/override.tf", OVERRIDE)
    shapes.create(OVERRIDDEN)
    report = shapes.hand_over(tf("set", resources={"terraform_data.a": {"triggers_replace": 2}}))
    assert "ignores changes to triggers_replace" in report.warnings[0]


def test_forgetting_takes_the_overrides_along(shapes):
    write("infra/override.tf", OVERRIDE)
    shapes.create(OVERRIDDEN)
    shapes.hand_over(tf("forget", resources="terraform_data.a"))
    assert shapes.ids() == {}


GENERATED = {
    "variable": {"release": {"default": 1}},
    "resource": [
        {"terraform_data": {"b": {"//": "generated"}}},
        {
            "terraform_data": {
                "a": {
                    "input": "${var.release}",
                    "triggers_replace": "${var.release}",
                    "lifecycle": {"ignore_changes": ["triggers_replace"]},
                }
            }
        },
    ],
}


def generate(shapes, data=GENERATED):
    write("infra/cdk.tf.json", json.dumps(data, indent=1))
    shapes.create("")


def test_block_in_json_is_changed_through_an_override(shapes):
    generate(shapes)
    steps = [
        tf("ignore_changes", resources={"terraform_data.a": ["input"]}),
        tf("set", resources={"terraform_data.b": {"input": "new"}}),
    ]
    assert [each.path for each in shapes.hand_over(*steps).files][:-1] == ["infra/migrations_override.tf"]
    assert shapes.planned("-var=release=2") == {}
    shapes.go_back()


def test_block_in_json_is_forgotten_once_a_person_has_taken_it_out(shapes):
    generate(shapes)
    assert_ok(migrator.run(playbook(tf("ignore_changes", resources={"terraform_data.a": ["input"]}), name="earlier")))
    forget = tf("forget", resources="terraform_data.a")
    assert shapes.refused(forget).startswith("infra/cdk.tf.json:17: terraform_data.a is declared in JSON")
    write("infra/cdk.tf.json", json.dumps(GENERATED | {"resource": GENERATED["resource"][:1]}))
    assert_ok(migrator.run(playbook(forget)))
    assert (list(shapes.ids()), shapes.planned()) == (["b"], {})


def test_reference_in_json_is_refused_with_its_line(shapes):
    write("infra/a.tf", 'resource "terraform_data" "a" {}\n')
    generate(shapes, {"output": {"id": {"value": "${terraform_data.a.id}"}}})
    assert shapes.refused(tf("forget", resources="terraform_data.a")).startswith("infra/cdk.tf.json:4: this refers")


def test_playbook_with_anchors_and_merged_keys(shapes):
    shapes.create('resource "terraform_data" "a" {}\nresource "terraform_data" "b" {}\n')
    text = (
        "name: anchors\nsteps:\n  - &forget\n    uses: terraform.forget\n    with: &inputs\n"
        "      terraform: &root {dir: infra}\n      resources: terraform_data.a\n"
        "  - <<: *forget\n    with: {<<: *inputs, resources: terraform_data.b}\t# é\n"
        "  - {uses: terraform.clean, with: {terraform: *root}}"
    )
    path = playbook()
    path.write_bytes((BOM + text.replace("\n", "\r\n")).encode())
    assert_ok(migrator.run(path))
    assert (shapes.ids(), shapes.planned()) == ({}, {})
