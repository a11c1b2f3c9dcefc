"""The Python API: playbooks in Python, and steps of one's own."""

import runpy
import shutil
from pathlib import Path

import pytest
from support import assert_ok, blocker, migrate, playbook, statuses, step, tree, write

import migrator
from migrator import Change, Done, Needed, Playbook, Reach, Use


class Touch(migrator.Step):
    path: Path

    def observe(self, run):
        return Done("it exists") if self.path.exists() else Needed([Change("create", self.path.name, Reach.FILES)])

    def apply(self, run, needed):
        run.progress("touching")
        self.path.touch()
        return {"name": self.path.name}


def test_playbook_in_python_uses_the_same_steps(tmp_path):
    Path("ops").mkdir()
    steps = [
        Use(Touch(path="a"), id="a"),
        Use(
            migrator.RunCommand(command=["cp", "${{ steps.a.outputs.name }}", "${{ inputs.to }}"], undo=["true"]),
            requires=[migrator.AssertFile(path="a")],
            when="inputs.to != ''",
        ),
        migrator.Pause(message="Copy it.", until=migrator.AssertFile(path="b")),
        Use(Playbook("inner", [Use("run", {"command": ["touch", "c"]})])),
    ]
    events = []
    report = migrator.run(
        Playbook("ops", steps, folder="ops", inputs={"to": {}}), inputs={"to": "b"}, on_event=events.append
    )
    assert statuses(assert_ok(report)) == {"a": "done", "run": "done", "pause": "done", "inner/run": "done"}
    assert (Path("ops/b").exists(), Path("c").exists()) == (True, True)
    assert [(each.status, each.message) for each in events[:3]] == [
        ("running", ""),
        ("running", "touching"),
        ("done", ""),
    ]


def test_own_step_is_never_applied_in_a_dry_run_but_is_prepared():
    book = Playbook("own", [Touch(path="a"), migrator.RunCommand(command=["touch", "b"])])
    assert (assert_ok(migrator.plan(book)).steps[0].status, tree()) == ("planned", {})
    assert_ok(migrator.prepare(book))
    assert (Path("a").exists(), Path("b").exists(), migrator.status(book).status) == (True, False, "not started")


def test_prepare_moves_on_to_the_next_stage_once_the_run_has_paused():
    book = Playbook("stages", [Touch(path="a"), migrator.Pause(message="Merge."), Touch(path="b")])
    for _ in range(2):
        assert_ok(migrator.prepare(book))
        assert not Path("b").exists()
    assert migrator.run(book).exit_code == 4
    assert_ok(migrator.prepare(book))
    assert Path("b").exists()


def test_own_step_from_yaml_and_its_crash_without_a_traceback():
    write(
        "own.py",
        """
        from __future__ import annotations
        import migrator

        class Divide(migrator.Step):
            by: int

            def observe(self, run: migrator.Run) -> migrator.Observation:
                return migrator.Done(f"it is {6 // self.by}")
        """,
    )
    assert "it is 3" in migrate("plan", "--verbose", playbook(step("./own.py:Divide", {"by": 2}))).stdout
    assert sorted(tree()) == ["own.py", "playbook.yaml"]
    result = migrate("run", playbook(step("./own.py:Divide", {"by": 0})), "--yes")
    assert (result.returncode, "ZeroDivisionError" in result.stdout, "own.py:8" in result.stdout) == (1, True, True)


def test_aws_client_refuses_to_write_in_a_dry_run(sandbox):
    class Careless(migrator.AwsStep):
        def observe(self, run):
            self.client(run, "s3").create_bucket(Bucket="made")
            return Done("made")

    assert "called s3:CreateBucket outside a real run" in blocker(migrator.plan(Playbook("careless", [Careless()])))
    assert sandbox.client("s3").list_buckets()["Buckets"] == []


class Stamp(migrator.Step):
    def observe(self, run):
        before = (run.folder / "version").read_text()
        if before == "new":
            return Done("stamped")
        return Needed([Change("edit", "version", Reach.FILES)], undo={"before": before})

    def apply(self, run, needed):
        (run.folder / "version").write_text("new")

    def undo(self, run, record):
        (run.folder / "version").write_text(record["before"])


@pytest.mark.parametrize("then", ["nothing", "run", "run in another clone"])
def test_own_step_that_prepare_applied_is_undone(then):
    write("one/version", "old")
    book = Playbook("own", [Stamp()], folder="one")
    assert [each.path for each in assert_ok(migrator.prepare(book)).files] == ["own.manifest.json"]
    if then == "run in another clone":
        shutil.copytree("one", "two", ignore=shutil.ignore_patterns(".migrator"))
        book = Playbook("own", [Stamp()], folder="two")
    if then != "nothing":
        assert assert_ok(migrator.run(book)).verdict == "nothing"
    assert_ok(migrator.rollback(book))
    assert {each.name for each in Path(book.folder).iterdir()} == {".migrator", "version"}
    assert Path(book.folder, "version").read_text() == "old"


def steps_file(path, *classes, uses="team.freeze"):
    body = f"(migrator.Check):\n uses = '{uses}'\n def observe(self, run): return migrator.Done('{path}')\n"
    write(path, "import migrator\n" + "".join(f"class {name}{body}" for name in classes))
    return step(f"./{Path(path).name}:{classes[0]}")


@pytest.mark.parametrize(
    "steps",
    [
        lambda: [steps_file("a.py", "One", "Two")],
        lambda: [steps_file("a.py", "One"), steps_file("b.py", "One")],
        lambda: [steps_file("a.py", "One", uses="wait.for")],
    ],
    ids=["one file", "two files", "built in"],
)
def test_two_step_classes_with_one_name_are_refused(steps):
    result = migrate("validate", playbook(*steps()))
    assert (result.returncode, "two step classes are called" in result.stderr) == (2, True), result
    assert "a.py:One" in result.stderr and result.stderr.startswith("playbook.yaml:")


def test_second_class_with_a_name_is_refused_as_it_is_defined():
    class First(migrator.Step):
        uses = "tests.twin"

    with pytest.raises(migrator.PlaybookError, match=r"called tests\.twin: .*First and .*Second"):

        class Second(migrator.Step):
            uses = "tests.twin"


def test_same_file_may_be_loaded_again_and_another_playbooks_file_may_use_the_name():
    one, two = (playbook(steps_file(f"{name}/own.py", "Freeze"), path=f"{name}/p.yaml") for name in ("one", "two"))
    assert [migrator.plan(each).steps[0].summary[:3] for each in (one, one, two, one)] == ["one", "one", "two", "one"]
    steps_file("module.py", "Thaw", uses="tests.thaw")
    for name in ("first", "second"):
        assert runpy.run_path("module.py", run_name=name)["Thaw"].uses == "tests.thaw"


def test_undo_record_that_looks_secret_stays_out_of_the_manifest():
    write("one/version", "DB_PASSWORD=planted")
    book = Playbook("own", [Stamp()], folder="one")
    assert_ok(migrator.prepare(book))
    assert "planted" not in Path("one/own.manifest.json").read_text()
    assert_ok(migrator.rollback(book))
    assert Path("one/version").read_text() == "DB_PASSWORD=planted"
