"""Taking edits out of files that people have changed."""

import random

import pytest

from migrator._engine.rollback.merge import taken_back


@pytest.mark.parametrize("seed", range(200))
def test_edit_is_taken_back_and_other_peoples_lines_stay(seed):
    chance = random.Random(seed)
    newline = chance.choice([b"\n", b"\r\n"])
    lines = [b"line %d" % number for number in range(chance.randrange(4, 30))]
    places = chance.sample(range(0, len(lines), 2), k=2)

    def changed(*who):
        result = [[line] for line in lines]
        for name, place, kind in zip((b"ours", b"theirs"), places, kinds, strict=True):
            if name in who:
                result[place] = {"add": [name, lines[place]], "change": [name], "remove": []}[kind]
        return b"".join(line + newline for some in result for line in some)

    kinds = chance.choices(["add", "change", "remove"], k=2)
    before, after, theirs = changed(), changed(b"ours"), changed(b"theirs")
    assert taken_back(before, after, changed(b"ours", b"theirs")) == theirs
    assert (taken_back(before, after, theirs), taken_back(before, after, after)) == (theirs, before)
    if b"ours" in after:
        assert taken_back(before, after, after.replace(b"ours", b"ours, reworded")) is None


def test_new_line_ends_and_alignment_are_no_conflict():
    assert taken_back(b"a = 1\n", b"a = 1\nb = 2\n", b"a   = 1\r\nb   = 2\r\nccc = 3") == b"a   = 1\r\nccc = 3"
