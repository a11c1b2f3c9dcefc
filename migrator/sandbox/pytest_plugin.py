"""The `migrator_sandbox` fixture. pytest finds it in any project that has migrator installed."""

import os
from collections.abc import Iterator

import pytest

from migrator.sandbox._sandbox import Sandbox


@pytest.fixture(scope="session")
def _migrator_cloud() -> Iterator[Sandbox]:
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def migrator_sandbox(_migrator_cloud: Sandbox, monkeypatch: pytest.MonkeyPatch) -> Sandbox:
    """An empty mock AWS account. For the length of the test, this process and its children see only that."""
    _migrator_cloud.reset()
    environment = _migrator_cloud.env
    for name in os.environ.keys() - environment.keys():
        monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    return _migrator_cloud
