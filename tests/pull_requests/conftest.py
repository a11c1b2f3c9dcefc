import pytest
from github_server import GitHub


@pytest.fixture
def github(monkeypatch):
    server = GitHub()
    with server.serving() as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield server
