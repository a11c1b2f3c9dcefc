"""A `.tf` file that is a link."""

from pathlib import Path

import pytest
from support import assert_ok, commit_and_push, git, playbook, tf, with_upstream, write

import migrator

FORGET = tf("forget", resources="terraform_data.linked")


def link(root):
    Path(root).mkdir(exist_ok=True)
    Path(root, "common.tf").symlink_to("../common/common.tf")


@pytest.fixture
def linked(shapes):
    write("common/common.tf", 'resource "terraform_data" "linked" {}\n')
    link("infra")
    shapes.create('resource "terraform_data" "own" {}\n')
    return shapes


def test_link_that_only_this_root_has_is_edited_and_stays_a_link(linked):
    linked.hand_over(FORGET)
    assert (list(linked.ids()), Path("infra/common.tf").is_symlink()) == (["own"], True)
    assert "removed {" in Path("common/common.tf").read_text()
    linked.go_back()


@pytest.mark.parametrize("sharer", ["other", "common"])
def test_shared_link_blocks_only_its_own_edit_and_a_copy_ends_that(linked, sandbox, sharer):
    if sharer == "other":
        link("other")
    sandbox.terraform(Path(sharer), "apply", "-auto-approve")
    assert_ok(migrator.run(playbook(tf("forget", resources="terraform_data.own"), name="first")))

    assert f"infra/common.tf is a link to a file that also serves {sharer}" in linked.refused(FORGET)

    content = Path("infra/common.tf").read_text()
    Path("infra/common.tf").unlink()
    write("infra/common.tf", content)
    linked.hand_over(FORGET)
    assert linked.planned(folder=sharer) == {}


def test_file_that_another_root_links_to_is_edited_only_if_the_playbook_names_that_root(shapes, sandbox):
    shapes.create('resource "terraform_data" "linked" {}\n')
    Path("other").mkdir()
    Path("other/main.tf").symlink_to("../infra/main.tf")
    sandbox.terraform(Path("other"), "apply", "-auto-approve")

    assert "infra/main.tf must be edited, but other links to it" in shapes.refused(FORGET)

    both = playbook(FORGET, tf("forget", "other", resources="terraform_data.linked"))
    assert_ok(migrator.plan(both))
    assert_ok(migrator.run(both))
    assert (shapes.ids(), shapes.planned(), shapes.planned(folder="other")) == ({}, {}, {})


def test_state_waits_for_the_file_behind_a_link(linked, tmp_path_factory):
    with_upstream(tmp_path_factory.mktemp("remote"), [".terraform*", "*.tfstate*"])
    path = playbook(FORGET)
    assert migrator.run(path).blockers[0].details == ["common/common.tf"]
    git("add", "-A")
    commit_and_push()
    assert_ok(migrator.run(path))


def test_module_with_a_link_is_copied_with_that_files_content(shapes):
    write("common/common.tf", 'resource "terraform_data" "linked" {}\n')
    link("part")
    shapes.create("".join(f'module "{name}" {{\n  source = "../part"\n}}\n' for name in "ab"))
    shapes.hand_over(tf("forget", resources="module.a.terraform_data.linked"))
    assert list(shapes.ids()) == ["module.b.linked"]
