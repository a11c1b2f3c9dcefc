"""Inputs, references and conditions, seen from the step that gets them."""

from pathlib import Path

import pytest
from playbook_values_data import echoed
from support import assert_ok, playbook, shell, statuses, step, write

import migrator


@pytest.mark.parametrize(
    ("declared", "given", "expected"),
    [
        ({"type": "string"}, "007", "007"),
        ({"type": "number"}, "1.5", 1.5),
        ({"type": "boolean"}, "false", False),
        ({"default": True}, "false", False),
        ({"type": "list"}, "[a, 2]", ["a", 2]),
        ({"type": "map"}, '{"a": {"b": 1}}', {"a": {"b": 1}}),
        ({"type": ["string", "list"]}, "a.b", "a.b"),
        ({"type": ["string", "list"]}, "[a.b]", ["a.b"]),
        ({}, "${{ env.HOME }}", "${{ env.HOME }}"),
    ],
)
def test_text_from_a_flag_takes_the_declared_type(declared, given, expected):
    assert echoed("${{ inputs.x }}", {"x": declared}, inputs={"x": given}) == expected


def test_references_inside_text_and_into_collections(monkeypatch):
    monkeypatch.setenv("WHO", "me")
    declared = {"m": {"default": {"a.b": [1, True]}}, "w": {"default": "${{ env.WHO }}"}}
    text = "${{inputs.m['a.b'][0]}}-${{ inputs.m['a.b'].1 }}-${{ inputs.w }}-${{ '${{' }} ${x}"
    assert echoed(text, declared) == "1-true-me-${{ ${x}"


def test_numbers_in_a_command_stay_as_typed():
    write(
        "playbook.yaml",
        "name: a\nsteps:\n- uses: run\n  with: {command: [touch, 1.10, 007, true, no, 2024-01-01, 'a b; $x']}\n",
    )
    assert_ok(migrator.run("playbook.yaml"))
    assert {path.name for path in Path().glob("[!.p]*")} == {"1.10", "007", "true", "no", "2024-01-01", "a b; $x"}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.rstrip().encode(),
        lambda text: text.replace(": ", ":\t").encode(),
        lambda text: text.replace("\n", "\t\n\t\n").encode(),
        lambda text: text.replace("\n", "\t# c\n").encode(),
    ],
)
def test_file_as_people_save_it(saved):
    text = "name: été\nsteps:\n- &first\n  uses: test.echo\n  with:\n    value: 日本\n"
    text += "- <<: *first\n  id: e\noutputs:\n  v: ${{ steps.e.outputs.value }}\n"
    Path("playbook.yaml").write_bytes(saved(text))
    assert assert_ok(migrator.run("playbook.yaml")).outputs == {"v": "日本"}


def test_path_is_relative_to_the_file_in_which_it_was_written(tmp_path):
    names = ["own", "given", "joined"]
    playbook(
        *(
            step("test.echo", {"path": path}, id=name)
            for name, path in zip(names, ["a", "${{ inputs.dir }}", "${{ inputs.dir }}/c"], strict=True)
        ),
        path="lib/inner.yaml",
        inputs={"dir": {}},
        outputs={name: "${{ steps." + name + ".outputs.path }}" for name in names},
    )
    outputs = {name: "${{ steps.inner.outputs." + name + " }}" for name in names}
    path = playbook(step("../lib/inner.yaml", {"dir": "b"}), path="top/playbook.yaml", outputs=outputs)
    report = assert_ok(migrator.run(path))
    assert report.outputs == {"own": f"{tmp_path}/lib/a", "given": f"{tmp_path}/top/b", "joined": f"{tmp_path}/top/b/c"}


def test_used_playbook_takes_the_condition_and_the_retry_of_its_caller():
    playbook(shell("echo >> tries; test $(wc -l < tries) -ge 3", id="flaky"), path="inner.yaml")
    path = playbook(
        step("inner.yaml", id="never", if_="env.NO_SUCH == 'x'"),
        step("inner.yaml", id="once", retry={"attempts": 3, "delay": 0}),
    )
    assert statuses(assert_ok(migrator.run(path))) == {"never/flaky": "skipped", "once/flaky": "done"}


def test_each_environment_has_its_own_inputs_and_checkpoint():
    path = playbook(
        shell("echo ${{ inputs.n }} >> log"), inputs={"n": {}}, environments={"dev": {"n": 1}, "prod": {"n": 2}}
    )
    for environment in ("dev", "prod", "dev"):
        assert_ok(migrator.run(path, environment=environment))
    assert Path("log").read_text() == "1\n2\n"
    with pytest.raises(migrator.PlaybookError, match="--env: dev, prod"):
        migrator.run(path)
    with pytest.raises(migrator.PlaybookError, match="Did you mean prod"):
        migrator.status(path, environment="prd")
