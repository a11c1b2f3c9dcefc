import pytest

from migrator._owners.terraform.sensitivity import _literals


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ('var.on ? "first" : "second"', {"first", "second"}),
        ("[1234, 5678]", {"1234", "5678"}),
        ('{ "key" = "value", other = var.list[0] }', {"value"}),
        ('"a-${trimspace("inner")}"', {'a-${trimspace("inner")}', "inner"}),
        ('<<EOT\n{"password": "hunter2"}\nEOT', {'{"password": "hunter2"}', "hunter2"}),
        ('"not" an "expression"', {"not", "expression"}),
    ],
)
def test_each_literal_of_a_sensitive_expression_is_found(expression, expected):
    assert set(_literals(expression)) == expected
