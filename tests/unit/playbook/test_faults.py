"""A bad playbook is refused with its line and column, the cause, and the nearest valid name."""

import random
from pathlib import Path

import pytest
from support import write

import migrator
from migrator._shipping import shipped_playbooks

HEAD = "name: test\ninputs:\n  mode: {choices: [fast, slow], default: fast}\nsteps:\n"
RUN = "- uses: run\n  with: {command: [a]}\n"
HANDOVER = "- uses: ecs-to-ecspresso\n  with:\n    terraform: infra\n    ecspresso: deploy\n"


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("", "1:1", "a playbook is a map"),
        ("name: a\nstep: []\n", "2:1", "Did you mean steps?"),
        ("name: a\nname: b\n", "2:1", "given twice"),
        ("name: a\nsteps:\n\t- uses: run\n", "3:1", "tabs as indentation"),
        ("name: a\nsteps: &a [*a]\n", "2:8", "alias"),
        ("name: a\nedits: locally\nsteps: [{uses: run}]\n", "2:8", "Did you mean local?"),
        (HEAD + "- uses: terraform.aply\n", "5:9", "Did you mean terraform.apply?"),
        (HEAD + "- uses: run\n  whith: {}\n", "6:3", "Did you mean with?"),
        (HEAD + "- uses: run\n  with:\n    comand: [a]\n", "7:5", "Did you mean command?"),
        (HEAD + "- uses: run\n", "5:3", "run lacks `command`"),
        (HEAD + "- run\n", "5:3", "must be a map"),
        (HEAD + "- uses: run\n  with:\n    command: echo hi\n", "7:14", "[sh, -c"),
        (HEAD + "- uses: run\n  with:\n    command: [${{ inputs.mode }}]\n", "7:16", "put quotes around a reference"),
        (HEAD + "- uses: run\n  with:\n    command: ['${{ inputs.mod }}']\n", "7:15", "Did you mean mode?"),
        (HEAD + "- uses: run\n  with:\n    command: ['${{ inputs.mode ']\n", "7:15", "is not a reference"),
        (
            HEAD + "- uses: run\n  with:\n    command: ['${{ steps.b.outputs.stdout }}']\n" + RUN + "  id: b\n",
            "7:15",
            "no earlier step",
        ),
        (HEAD + RUN + "  id: a\n" + RUN + "  if: steps.a.outputs.stdot\n", "10:7", "Did you mean stdout?"),
        (HEAD + RUN + "  if: inputs.mode == 'fats'\n", "7:7", "Did you mean fast?"),
        (HEAD + RUN + "  if: inputs.mode == fast\n", "7:7", "Text needs 'quotes'"),
        (HEAD + RUN + "  if: true || false\n", "7:7", "`and`, `or`, `not`"),
        (HEAD + RUN + "  if: false and inputs.nope\n", "7:7", "no input nope"),
        (HEAD + RUN + "  timeout: soon\n", "7:12", "30s, 5m"),
        (HEAD + RUN + "  retry: {atempts: 2}\n", "7:11", "Did you mean attempts?"),
        (HEAD + RUN + "  id: a\n" + RUN + "  id: a\n", "10:7", "two steps have the id a"),
        (HEAD + RUN + "  requires: [{uses: run}]\n", "7:21", "run is not a check"),
        (
            HEAD + "- uses: pause\n  with:\n    message: a\n    until: {uses: assert.file, with: {pth: a}}\n",
            "8:39",
            "Did you mean path?",
        ),
        (HEAD + "- uses: ./playbook.yaml\n", "5:9", "uses itself"),
        (HEAD + "- uses: ./gone.yaml\n", "5:9", "cannot read the playbook"),
        (HEAD + "- uses: ./gone.py:Step\n", "5:9", "cannot load ./gone.py"),
        (HEAD + HANDOVER, "5:9", "needs the input service"),
        (HEAD + HANDOVER + "    servise: a.b\n", "9:5", "Did you mean service?"),
        (HEAD + HANDOVER + "    service: orders\n", "9:14", "is not an address"),
        (HEAD + HANDOVER + "    service: a.b\n    method: whole\n", "10:13", "unknown value whole"),
        (HEAD + HANDOVER + "    service: a.b\n    aws: {regoin: a}\n", "10:11", "Did you mean region?"),
        (
            HEAD + HANDOVER + "    service: a.b\n    method: track-latest\n    task_definition: remove\n",
            "5:9",
            "cannot go with",
        ),
        (HEAD + "- uses: terraform.apply\n  with:\n    terraform: {dir: a, unrelated: skip}\n", "7:36", "block, leave"),
        (
            HEAD + "- uses: terraform.ignore_changes\n  with:\n    terraform: a\n    resources: {a.b: 'x] }'}\n",
            "8:22",
            "not an attribute",
        ),
    ],
)
def test_fault(text, place, words):
    Path("playbook.yaml").write_text(text)
    with pytest.raises(migrator.PlaybookError) as caught:
        migrator.validate("playbook.yaml")
    assert words in str(caught.value)
    assert caught.value.where == f"playbook.yaml:{place}"
    assert caught.value.remedy


def test_missing_input_or_variable_stops_a_run_before_its_first_step_but_not_validate():
    write(
        "playbook.yaml",
        "name: a\ninputs:\n  who:\nsteps:\n" + RUN + "- uses: run\n  with: {command: ['${{ env.NO_SUCH }}']}\n",
    )
    assert len(migrator.validate("playbook.yaml")) == 2
    with pytest.raises(migrator.PlaybookError, match="--set who=VALUE"):
        migrator.run("playbook.yaml")
    with pytest.raises(migrator.PlaybookError, match="NO_SUCH is not set"):
        migrator.run("playbook.yaml", inputs={"who": "me"})
    assert not Path(".migrator").exists()


def test_damaged_playbook_is_accepted_or_refused_but_never_crashes():
    folder = shipped_playbooks()["ecs-to-ecspresso"]
    texts = [(folder / "example/playbook.yaml").read_text(), (folder / "playbook.yaml").read_text()]
    junk = [
        "",
        "null",
        "[]",
        "{}",
        "1",
        "true",
        "[[a]]",
        "{a: b}",
        "'${{ inputs }}'",
        "*x",
        "!x y",
        "\x00",
        ": ",
        "- ",
        "\t",
    ]
    rng, refused = random.Random(0), 0
    for _ in range(250):
        lines = rng.choices(texts, [4, 1])[0].splitlines()
        number = rng.randrange(len(lines))
        key = lines[number].partition(":")[0]
        lines[number] = rng.choice([f"{key}: {rng.choice(junk)}", rng.choice(junk) + lines[number], ""])
        Path("playbook.yaml").write_text("\n".join(lines))
        try:
            migrator.validate("playbook.yaml")
        except migrator.PlaybookError as error:
            refused += 1
            assert error.where.startswith("playbook.yaml:"), str(error)
    assert refused > 100
