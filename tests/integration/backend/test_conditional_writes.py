"""An S3 server that ignores conditions is found out before it is trusted with a state or a lock."""

import http.client
import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest
from support import assert_ok, blocker, blockers, playbook, shell, step, write

import migrator

HEADERS = ["If-Match", "If-None-Match"]
STORE = "s3://old/runs"


class Relay(BaseHTTPRequestHandler):
    """Passes each request on to the sandbox, without what the server is to ignore."""

    protocol_version = "HTTP/1.1"

    def relay(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_faulty = bool(re.fullmatch(server.faulty_paths, self.path))
        dropped = ["Expect", *server.ignored * is_faulty]
        if "ConditionExpression" in server.ignored and self.command == "POST":
            body = json.dumps({k: v for k, v in json.loads(body).items() if k != "ConditionExpression"}).encode()
        headers = {name: value for name, value in self.headers.items() if name not in dropped}
        if self.command in ("PUT", "DELETE"):
            server.written.append(unquote(self.path))
        if refusal := server.refusal(self):
            status, answer, content = refusal[0], [], f"<Error><Code>{refusal[1]}</Code></Error>".encode()
        else:
            connection = http.client.HTTPConnection(server.sandbox)
            connection.request(self.command, self.path, body, headers | {"Content-Length": str(len(body))})
            response = connection.getresponse()
            status, answer, content = response.status, response.getheaders(), response.read()
            connection.close()
        self.send_response_only(status)
        for name, value in dict([("Content-Length", str(len(content))), *answer]).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay


@pytest.fixture
def server(sandbox, monkeypatch):
    for bucket in ("old", "new"):
        sandbox.client("s3").create_bucket(Bucket=bucket)
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.sandbox, server.refusal = sandbox.endpoint.removeprefix("http://"), lambda _: None
        server.faulty_paths, server.ignored, server.written = ".*", [], []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for service in ("S3", "DYNAMODB"):
            monkeypatch.setenv(f"AWS_ENDPOINT_URL_{service}", f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


def objects(sandbox):
    s3 = sandbox.client("s3")
    keys = [(b, each["Key"]) for b in ("old", "new") for each in s3.list_objects_v2(Bucket=b).get("Contents", [])]
    return {f"{bucket}/{key}": s3.get_object(Bucket=bucket, Key=key)["Body"].read() for bucket, key in keys}


@pytest.fixture
def move(server, sandbox):
    settings = 'bucket = "old"\nkey = "a"\nuse_lockfile = true\nuse_path_style = true\n'
    write("infra/main.tf", f'terraform {{\nbackend "s3" {{\n{settings}}}\n}}\noutput "o" {{\nvalue = "kept"\n}}\n')
    state = {"version": 4, "lineage": "a", "serial": 3, "outputs": {"o": {"value": "kept", "type": "string"}}}
    sandbox.client("s3").put_object(Bucket="old", Key="a", Body=json.dumps(state))
    to = {"bucket": "new", "key": "b", "use_lockfile": True, "use_path_style": True}
    return lambda **more: playbook(
        step("move-state", {"terraform": "infra", "to": {"type": "s3", "config": to | more}})
    )


@pytest.mark.parametrize(
    ("bucket", "header"),
    [
        ("old", "If-Match"),
        ("new", "If-None-Match"),
        *(pytest.param(*each, marks=pytest.mark.sweep) for each in [("old", "If-None-Match"), ("new", "If-Match")]),
    ],
)
def test_move_blocks_with_the_state_whole(move, server, sandbox, bucket, header):
    server.faulty_paths, server.ignored, before = f"/{bucket}/.*", [header], objects(sandbox)

    report = migrator.run(move())

    assert (objects(sandbox), report.exit_code) == (before, 3)
    assert f"s3://{bucket} does not honour" in blocker(report)
    assert [each.partition(":")[0] for each in report.blockers[0].details] == [f"`{header}`"]
    assert {each for each in server.written if each.startswith(f"/{bucket}")} == {
        f"/{bucket}/{'a' if bucket == 'old' else 'b'}.migrator-check"
    }


def test_state_survives_even_a_condition_that_is_ignored_after_the_check(move, server, sandbox):
    server.faulty_paths, server.ignored, before = "/old/a", HEADERS, objects(sandbox)
    # So that the run ends before the copy.
    server.refusal = lambda each: (403, "AccessDenied") if (each.command, each.path[:4]) == ("PUT", "/new") else None
    assert "denied access to s3:PutObject" in blocker(migrator.run(move()))
    assert ("/old/a" in server.written, objects(sandbox)) == (True, before)


def test_dry_run_says_what_it_cannot_prove_and_a_kill_and_a_rollback_lose_nothing(move, server, sandbox):
    path, state = move(), objects(sandbox)["old/a"]
    warnings = " ".join(assert_ok(migrator.plan(path)).warnings)
    assert (warnings.count("Only the real run can prove"), server.written) == (2, [])

    dying = "lambda point: point == 'write check begun' and os.kill(os.getpid(), 9)"
    script = f"import os, migrator._fault_points as f, migrator; f.listeners.append({dying}); migrator.run('{path}')"
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert (sorted(objects(sandbox)), objects(sandbox)["old/a"]) == (["old/a", "old/a.migrator-check"], state)

    assert_ok(migrator.run(path))
    moved = objects(sandbox)
    assert (sorted(moved), moved["new/b"]) == (["new/b", "old/a"], state)

    server.ignored = HEADERS
    assert ["does not honour" in each for each in blockers(migrator.rollback(path))] == [True, True]
    assert objects(sandbox) == moved


@pytest.mark.sweep
def test_lock_table_that_ignores_conditions_blocks_and_gets_no_lock(move, server, sandbox):
    dynamodb, key = sandbox.client("dynamodb"), {"AttributeName": "LockID"}
    dynamodb.create_table(
        TableName="locks",
        KeySchema=[key | {"KeyType": "HASH"}],
        AttributeDefinitions=[key | {"AttributeType": "S"}],
        BillingMode="PAY_PER_REQUEST",
    )
    server.ignored, before = ["ConditionExpression"], objects(sandbox)
    assert "the table locks does not honour" in blocker(migrator.run(move(dynamodb_table="locks")))
    assert (objects(sandbox), dynamodb.scan(TableName="locks")["Items"]) == (before, [])


@pytest.mark.parametrize("header", HEADERS)
def test_store_takes_no_lock_that_would_not_hold(server, sandbox, header):
    server.ignored, path = [header], playbook(shell("touch ran"), store=STORE)
    assert_ok(migrator.plan(path))
    report = migrator.run(path)
    assert (report.exit_code, Path("ran").exists(), objects(sandbox)) == (3, False, {})
    assert f"`{header}`" in blocker(report)


@pytest.mark.sweep
@pytest.mark.parametrize("refusal", [(501, "NotImplemented"), (412, "PreconditionFailed")])
def test_server_that_refuses_every_condition_blocks_too(server, refusal):
    server.refusal = lambda request: refusal if "If-Match" in request.headers else None
    assert "the right ETag is not accepted" in blocker(migrator.run(playbook(shell("true"), store=STORE)))


def test_store_needs_no_permission_to_delete(server, sandbox):
    server.refusal = lambda request: (403, "AccessDenied") if request.command == "DELETE" else None
    path = playbook(shell("touch ran", {"undo": ["rm", "ran"]}), store=STORE)
    assert_ok(migrator.run(path))
    assert_ok(migrator.rollback(path))
    assert [name for name in objects(sandbox) if "check" in name and "checkpoint" not in name] == [
        "old/runs/test/default/.migrator-check"
    ]


@pytest.mark.sweep
def test_doctor_names_such_a_server_and_leaves_nothing(server, sandbox):
    server.ignored = ["If-Match"]
    (store,) = [each for each in migrator.doctor(playbook(shell("true"), store=STORE)) if each.subject == "store"]
    assert ("does not honour" in store.detail, objects(sandbox)) == (True, {})


@pytest.mark.parametrize("ignored", [["If-Match"], pytest.param([], marks=pytest.mark.sweep)])
def test_policy_for_the_states_key_alone_is_enough_at_the_source(move, server, sandbox, ignored):
    server.faulty_paths, server.ignored, before = "/old/.*", ignored, objects(sandbox)
    server.refusal = lambda each: (403, "AccessDenied") if each.path == "/old/a.migrator-check" else None
    report = migrator.run(move())
    if ignored:
        assert ("s3://old does not honour" in blocker(report), objects(sandbox)) == (True, before)
    else:
        assert (report.ok, objects(sandbox)["new/b"]) == (True, before["old/a"])
