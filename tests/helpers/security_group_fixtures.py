from pathlib import Path

import pytest

from migrator.sandbox._examples import build_group_conflict, copy_example


@pytest.fixture
def estate(sandbox):
    """The example, with refresh broken and, unless told otherwise, a canary in ERROR."""

    def build(broken_canary=True):
        copy_example("security-group-to-terraform", Path())
        build_group_conflict(sandbox, Path(), broken_canary)

    return build
