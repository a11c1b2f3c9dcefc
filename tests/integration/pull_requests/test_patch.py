"""A run in CI hands its edits over."""

import base64
import random
import subprocess
import zlib
from pathlib import Path

import pytest
from support import assert_ok, commit_and_push, git, playbook, shell, tf, tree, with_upstream, write

import migrator
from migrator._system.git_patch import without_old_text

CODE = 'resource "terraform_data" "a" {\n  input = "planted-in-the-code"\n}\n\nresource "terraform_data" "b" {}\n'


def take_over(report):
    """Throw the job's files away, and apply its patch."""
    patch, edited = Path(report.patch).read_bytes(), git("status", "--porcelain")
    contents = tree("infra")
    git("checkout", ".")
    git("clean", "-fd")
    subprocess.run(["git", "apply"], input=patch, check=True)
    assert (git("status", "--porcelain"), tree("infra")) == (edited, contents)
    assert b"planted" not in patch + report.to_json().encode()


@pytest.mark.parametrize(
    "steps",
    [
        [tf("ignore_changes", resources={"terraform_data.b": "input"})],
        [tf("ignore_changes", resources={"terraform_data.b": "input"}), shell("touch ../ran", {"undo": ["true"]})],
        [tf("forget", resources="terraform_data.a"), tf("move", resources={"terraform_data.b": "terraform_data.c"})],
    ],
)
def test_run_and_rollback_in_ci_pause_until_their_edits_are_merged(infra, tmp_path_factory, monkeypatch, steps):
    infra.create(CODE)
    path, ids = playbook(*steps), infra.ids()
    with_upstream(tmp_path_factory.mktemp("upstream"), ignored=["*.tfstate*"])
    monkeypatch.setenv("CI", "true")

    for _ in range(2):
        paused = migrator.run(path)
        assert (paused.exit_code, paused.verdict in ("files", "nothing"), infra.ids()) == (4, True, ids)
    take_over(paused)
    commit_and_push()
    assert (assert_ok(migrator.run(path)).patch, infra.is_clean()) == ("", True)

    for _ in range(3):
        if (report := migrator.rollback(path, accept_conflict=True)).ok:
            break
        take_over(report)
        commit_and_push()
    assert (report.ok, git("status", "--porcelain"), git("diff", "--stat", git("rev-list", "HEAD").split()[-1])) == (
        True,
        "",
        "",
    )
    assert sorted(infra.ids()) == ["a", "b"]


@pytest.mark.parametrize("seed", range(25))
def test_git_applies_the_patch_of_any_edit(seed):
    rng, name = random.Random(seed), 'in fra/"é".tf'
    end = rng.choice([b"\n", b"\r\n"])
    words = [
        b"",
        b"}",
        b"  name = " + rng.randbytes(4).hex().encode(),
        "\ufeffé".encode(),
        b"x" * rng.choice([200, 70_000]),
    ]
    old = rng.choices(words, k=rng.randrange(12))
    new = [each for line in old for each in rng.choice([[line], [line], [], [line + b" # more", rng.choice(words)]])]
    before, after = end.join(old), None if seed % 8 == 0 else end.join([*new, b"added"])
    git("init", "-q")
    write(name, "").write_bytes(before)
    subprocess.run(["git", "apply"], input=without_old_text(name, before, after), check=True)
    assert (Path(name).read_bytes() if Path(name).exists() else None) == after


def test_patch_does_not_spell_out_a_line_that_has_moved():
    secret, others = b'password = "planted"\n', b"a = 1\nb = 2\nc = 3\n"
    encoded = without_old_text("a.tf", secret + others, others + secret).splitlines()[4:]
    delta = zlib.decompressobj().decompress(b"".join(base64.b85decode(line[1:]) for line in encoded))
    assert delta and b"planted" not in delta
