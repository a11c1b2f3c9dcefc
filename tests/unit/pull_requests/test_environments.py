"""Bad requirements between environments are refused."""

import pytest
from support import playbook, shell

import migrator


@pytest.mark.parametrize(
    ("environments", "said"),
    [
        ({"dev": {}, "prod": {"requires": "deb"}}, r"(?s)yaml:\d+:\d+: prod requires deb.*Did you mean dev"),
        ({"dev": {"requires": ["prod"]}, "prod": {"requires": "dev"}}, "in a circle"),
        ({"dev": {}, "prod": {"after": "dev"}}, "waits for another with `requires`"),
    ],
)
def test_bad_requirement_is_refused(environments, said):
    with pytest.raises(migrator.PlaybookError, match=said):
        migrator.validate(playbook(shell("true"), environments=environments))


def test_input_cannot_pass_for_a_requirement():
    with pytest.raises(migrator.PlaybookError, match="no input can have that name"):
        migrator.validate(playbook(shell("true"), inputs={"requires": {}}, environments={"dev": {"requires": "x"}}))
