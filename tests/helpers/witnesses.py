"""What AWS, Terraform and Pulumi themselves say, with no help from migrator."""

import contextlib
import http.client
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

SERVICES = {"cart": 8080, "catalog": 8080, "checkout": 8443, "orders": 8443, "payments": 8443, "search": 9200}
PROGRAM = Path("monitoring")


def groups(sandbox):
    found = sandbox.client("ec2").describe_security_groups()["SecurityGroups"]
    return {each["GroupName"]: each["GroupId"] for each in found if each["GroupName"] != "default"}


def canary_groups(sandbox):
    return {group for name, group in groups(sandbox).items() if name not in SERVICES}


def rules(sandbox):
    found = sandbox.client("ec2").describe_security_group_rules()["SecurityGroupRules"]
    return {each["SecurityGroupRuleId"]: each for each in found}


def canaries(sandbox):
    return {each["Name"]: each for each in sandbox.client("synthetics").describe_canaries()["Canaries"]}


def pulumi_state(sandbox, folder=PROGRAM):
    return json.loads(sandbox.pulumi(folder, "stack", "export").stdout)


def up(sandbox, check=False):
    return sandbox.pulumi(PROGRAM, "up", "--yes", "--skip-preview", check=check)


def assert_both_tools_are_content(sandbox):
    assert sandbox.terraform(Path("infra"), "plan", "-detailed-exitcode", check=False).returncode == 0
    sandbox.terraform(Path("infra"), "fmt", "-check")
    sandbox.pulumi(PROGRAM, "preview", "--expect-no-changes")
    assert [each["Status"]["State"] for each in canaries(sandbox).values()] == ["RUNNING"] * 5


class Reachability:
    """Stands between every program and the sandbox, and looks after each call that can change who reaches whom."""

    def __init__(self, sandbox):
        self._sandbox = sandbox
        self._ec2, self._synthetics = sandbox.client("ec2"), sandbox.client("synthetics")
        self._services = {group: SERVICES[name] for name, group in groups(sandbox).items() if name in SERVICES}
        self._turn = threading.Lock()
        self.writes = 0
        self.shut_out = []

    def look(self):
        live = self._ec2.describe_security_group_rules()["SecurityGroupRules"]
        found = []
        for canary in self._synthetics.describe_canaries()["Canaries"]:
            (own,) = canary["VpcConfig"]["SecurityGroupIds"]
            for service, port in self._services.items():
                open_here = [each for each in live if each.get("FromPort", 0) <= port <= each.get("ToPort", 0)]
                leaves = any(each["GroupId"] == own and each["IsEgress"] for each in open_here)
                admitted = any(
                    (each["GroupId"], each.get("ReferencedGroupInfo", {}).get("GroupId")) == (service, own)
                    for each in open_here
                )
                if not (leaves and admitted):
                    found.append((canary["Name"], service))
        return found

    def _pass_on(self, handler):
        body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        with self._turn, contextlib.closing(http.client.HTTPConnection(urlsplit(self._sandbox.endpoint).netloc)) as out:
            out.request(handler.command, handler.path, body, dict(handler.headers))
            reply = out.getresponse()
            content, call = reply.read(), self._sandbox.requests()[-1]
            # A canary's change lands some time after the call, which its maker learns by asking.
            if call.writes or call.operation == "GetCanary":
                self.writes += call.writes
                self.shut_out += [(call.operation, *each) for each in self.look()]
        handler.send_response_only(reply.status)
        for name, value in reply.getheaders():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(content)

    @contextlib.contextmanager
    def watching(self, monkeypatch):
        methods = {f"do_{verb}": lambda handler: self._pass_on(handler) for verb in ("GET", "POST", "PATCH", "DELETE")}
        with ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (BaseHTTPRequestHandler,), methods)) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
            try:
                yield self
            finally:
                monkeypatch.setenv("AWS_ENDPOINT_URL", self._sandbox.endpoint)
                server.shutdown()
