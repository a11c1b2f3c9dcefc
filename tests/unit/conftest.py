"""Unit tests start no servers. These fixtures replace the ones that every sandbox and cluster is built on."""

import pytest


def _refuse(server):
    pytest.fail(f"A unit test cannot use {server}. Move it to tests/integration or tests/e2e.", pytrace=False)


@pytest.fixture(scope="session")
def _migrator_cloud():
    _refuse("the sandbox")


@pytest.fixture(scope="session")
def _cluster():
    _refuse("a cluster")


@pytest.fixture(scope="session")
def argocd():
    _refuse("Argo CD")
