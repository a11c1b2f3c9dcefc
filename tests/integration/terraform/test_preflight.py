"""What can be known beforehand blocks before the first write, all at once, and at no further command."""

from pathlib import Path
from typing import ClassVar

import pytest
from support import (
    assert_ok,
    blockers,
    on_s3,
    playbook as plain_playbook,
    shell,
    spy_on,
    statuses,
    step,
    tf,
    tree,
    write,
)

import migrator

CODE = """
resource "terraform_data" "a" {}

resource "terraform_data" "b" {}

resource "terraform_data" "other" {
  input = 1
}
"""
FORGET = tf("forget", resources="terraform_data.a")
COMMANDS = [migrator.plan, migrator.run]


class Survey(migrator.Step):
    """With one, a playbook of Terraform's steps counts as a handover, and no provider has to start."""

    uses = "test.survey"
    reach = migrator.Reach.NOTHING
    is_survey: ClassVar[bool] = True

    def observe(self, run):
        return migrator.Done("there is nothing to find")


def playbook(*steps):
    return plain_playbook(step("test.survey", id="survey"), *steps)


def untouched(command, path):
    before = tree("infra")
    report = command(path)
    assert (report.exit_code, tree("infra"), list(Path().glob("*.manifest.json"))) == (3, before, [])
    return report


@pytest.mark.parametrize("backend", ["local", "s3"])
def test_unrelated_change_blocks_before_the_edit_and_its_remedy_ends_that(infra, sandbox, backend):
    infra.create(CODE + (on_s3(sandbox) if backend == "s3" else ""))
    infra.edit("input = 1", "input = 2")
    path = playbook(FORGET | {"id": "forget"}, tf("apply") | {"id": "apply"})

    report = untouched(migrator.run, path)

    assert [(each.step, each.details) for each in report.blockers] == [
        ("apply", ["update   terraform_data.other  (input)"])
    ]
    assert (statuses(report), report.files, report.verdict) == (
        {"survey": "done", "forget": "pending", "apply": "blocked"},
        [],
        migrator.Reach.NOTHING,
    )
    infra("apply", "-auto-approve")
    assert_ok(migrator.run(path))
    assert (sorted(infra.ids()), infra.is_clean()) == (["b", "other"], True)


@pytest.mark.parametrize("command", COMMANDS)
def test_blockers_of_several_references_steps_and_the_plan_come_at_once(infra, command):
    readers = "locals {\n  one = terraform_data.a.output\n  two = terraform_data.b.output\n}\n"
    infra.create(CODE + readers)
    infra.edit("input = 1", "input = 2")
    path = playbook(
        tf("ignore_changes", resources={"terraform_data.b": "triggers_replace"}),
        tf("forget", resources=["terraform_data.a", "terraform_data.b"]),
        tf("ignore_changes", resources={"terraform_data.a": "inputt"}),
        tf("apply"),
        tf("clean"),
    )
    found = blockers(untouched(command, path))
    causes = ["local.one refers to", "local.two refers to", "no attribute inputt", "update   terraform_data.other"]
    assert [next(cause for cause in causes if cause in each) for each in found] == causes


def test_prepare_writes_no_edit_that_a_later_blocker_would_strand(infra):
    infra.create(CODE + "locals {\n  one = terraform_data.b.output\n}\n")
    untouched(migrator.prepare, playbook(FORGET, tf("forget", resources="terraform_data.b")))


@pytest.mark.parametrize(
    "steps",
    [
        [FORGET, tf("clean")],
        [tf("ignore_changes", resources={"terraform_data.a": "input"}), tf("clean")],
        [tf("forget", {"dir": "infra", "unrelated": "leave"}, resources="module.m.terraform_data.a")],
    ],
    ids=["state", "files", "module"],
)
def test_run_that_succeeds_makes_the_commands_that_it_makes_without_a_preflight(
    infra, sandbox, steps, monkeypatch, tmp_path_factory
):
    log, made = spy_on(monkeypatch, tmp_path_factory.mktemp("spy"), "terraform"), []
    for has_preflight in (True, False):
        monkeypatch.chdir(tmp_path_factory.mktemp("repository"))
        if not has_preflight:
            monkeypatch.setattr("migrator._engine.blocker_search.wants_preflight", lambda _: False)
        write("part/main.tf", CODE)
        calls = "".join(f'module "{name}" {{\n  source = "../part"\n}}\n' for name in "mn")
        infra.create(CODE + calls + on_s3(sandbox, f"{has_preflight}"))
        start = len(log())
        assert_ok(migrator.run(playbook(*steps)))
        made.append(sorted(log()[start:]))
    assert made[0] == made[1]
    assert "terraform plan" in made[0]


def test_what_a_command_will_put_right_is_no_blocker(infra):
    infra.create(CODE)
    infra.edit("input = 1", "input = 2")
    ignore = tf("ignore_changes", resources={"terraform_data.a": "input"})
    assert_ok(migrator.run(playbook(ignore, shell("cd infra && terraform apply -auto-approve"), tf("clean"))))


def test_what_an_earlier_state_write_will_put_right_is_no_blocker(infra):
    infra.create(CODE)
    move = tf("move", resources={"terraform_data.b": "terraform_data.c"})
    assert_ok(migrator.run(playbook(move, tf("apply"), tf("move", resources={"terraform_data.c": "terraform_data.d"}))))
    assert sorted(infra.ids()) == ["a", "d", "other"]


def test_change_that_only_a_copy_of_the_root_plans_is_no_blocker(infra):
    infra.create(CODE + 'resource "terraform_data" "here" {\n  input = abspath(path.root)\n}\n')
    assert_ok(migrator.run(playbook(FORGET, tf("clean"))))
    assert infra.is_clean()


def test_state_that_someone_writes_after_the_preflight_is_not_overwritten(infra):
    infra.create(CODE)

    def colleague(event):
        if (event.step, event.status) == ("forget", "done"):
            infra("state", "rm", "terraform_data.b")
            infra("import", "terraform_data.b", "theirs")

    path = playbook(FORGET | {"id": "forget"}, tf("clean"))
    report = migrator.run(path, on_event=colleague)
    assert "Someone else wrote the state meanwhile" in blockers(report)[0]
    assert_ok(migrator.run(path))
    assert (infra.ids()["b"], "a" in infra.ids()) == ("theirs", False)


def test_after_prepare_no_root_is_written_while_a_later_one_is_blocked(infra, sandbox):
    infra.create(CODE)
    write("second/main.tf", CODE)
    sandbox.terraform(Path("second"), "apply", "-auto-approve")
    path = playbook(FORGET, tf("forget", "second", resources="terraform_data.a"))
    assert_ok(migrator.prepare(path))
    write("second/new.tf", 'resource "terraform_data" "new" {}\n')

    assert "create   terraform_data.new" in blockers(migrator.run(path))[0]
    assert "a" in infra.ids()
