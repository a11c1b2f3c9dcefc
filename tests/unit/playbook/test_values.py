"""Inputs, references and conditions, seen from the step that gets them."""

import random

import pytest
from playbook_values_data import echoed

import migrator
from migrator._playbook.expressions import holds, parse_condition


def test_wrong_type_is_refused():
    with pytest.raises(migrator.PlaybookError, match="the input x must be a number"):
        echoed("a", {"x": {"type": "number"}}, inputs={"x": "many"})


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("inputs.text > 9", True),
        ("inputs.text == '10' and not inputs.off", True),
        ("inputs.off == false", True),
        ("${{ inputs.text != 10 }}", False),
        ("${{ inputs.text }} == 10", True),
        ("'it''s' == \"it's\"", True),
    ],
)
def test_condition(condition, expected):
    assert holds(parse_condition(condition), lambda ref: {"text": "10", "off": "false"}[ref.parts[1]]) is expected


def test_conditions_agree_with_python():
    rng = random.Random(0)

    def generated(depth):
        if not depth:
            return f"{rng.randrange(3)} {rng.choice(['==', '!=', '<', '<=', '>', '>='])} {rng.randrange(3)}"
        form = rng.choice(["{} and {}", "{} or {}", "not {}", "({})"])
        return form.format(generated(depth - 1), generated(rng.randrange(depth)))

    for _ in range(500):
        condition = generated(rng.randrange(5))
        assert holds(parse_condition(condition), None) is eval(condition), condition
