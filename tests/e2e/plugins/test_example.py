"""The example plug-in, installed by pip, as its user would meet it."""

import ast
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import MIGRATE, PROJECT, migrate, playbook, step, tree, write

EXAMPLE = PROJECT / "examples/plugin"
STATE = Path("script/log-groups.json")
DAYS = {"/shop/billing": 7, "/shop/orders": 30}
ADDRESS = "aws_cloudwatch_log_group.log_shop_orders"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder, EXAMPLE], check=True)
    return folder


@pytest.fixture
def logs(installed, infra, sandbox, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(installed), prepend=":")
    client = sandbox.client("logs")
    for name, days in DAYS.items():
        client.create_log_group(logGroupName=name)
        client.put_retention_policy(logGroupName=name, retentionInDays=days)
    write(STATE, json.dumps(DAYS, indent=2) + "\n")
    infra.create('provider "aws" {}\n\nresource "terraform_data" "other" {}\n')
    return lambda: client.describe_log_groups()["logGroups"]


def test_it_is_short_and_imports_the_sdk_alone():
    files = [path for path in EXAMPLE.rglob("*") if path.suffix in (".py", ".yaml", ".toml")]
    assert sum(len(path.read_text().splitlines()) for path in files) < 200
    nodes = [node for path in EXAMPLE.rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {each.name for node in nodes if isinstance(node, ast.Import) for each in node.names}
    assert {name for name in modules if name.startswith("migrator")} == {"migrator.sdk", "migrator.sdk.terraform"}


def test_handover_is_tried_killed_resumed_and_rolled_back(logs, infra):
    inputs = {"terraform": "infra", "state": str(STATE), "names": ["/shop/orders"]}
    path = playbook(step("log-groups-to-terraform", inputs))
    files, code, live = tree(), tree("script") | {"main.tf": infra.main.read_bytes()}, logs()

    dry = migrate("plan", path)
    assert (dry.returncode, tree()) == (0, files), dry.stdout + dry.stderr
    assert ADDRESS in dry.stdout and "release" in dry.stdout

    STATE.with_suffix(".lock").touch()
    with subprocess.Popen([*MIGRATE, "run", "--yes", path], stderr=subprocess.PIPE, text=True) as run:
        assert any("the script is running" in line for line in run.stderr)
        run.kill()
    assert run.returncode == -signal.SIGKILL
    STATE.with_suffix(".lock").unlink()
    assert migrate("audit", "--report", "audit.json").returncode == 3
    (conflict,) = json.loads(Path("audit.json").read_text())["findings"]
    assert (conflict["kind"], "log script script/log-groups.json" in conflict["owners"]) == ("two-states", True)

    assert migrate("run", "--yes", path).returncode == 0
    assert (json.loads(STATE.read_text()), infra.is_clean(), logs()) == ({"/shop/billing": 7}, True, live)
    assert ADDRESS in infra("state", "list").stdout
    assert migrate("audit").returncode == 0

    back = migrate("rollback", "--yes", path)
    assert back.returncode == 0, back.stdout + back.stderr
    assert (tree("script") | {"main.tf": infra.main.read_bytes()}, infra.is_clean(), logs()) == (code, True, live)
    assert infra("state", "list").stdout == "terraform_data.other\n"
