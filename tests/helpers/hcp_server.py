"""A stand-in for HCP Terraform: one workspace, whose state the real Terraform can read, and which takes no write."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

HOST = "hcp.example.com"


class Hcp:
    def __init__(self, state_file):
        self.state_file = state_file
        self.writes = []
        self.address = ""

    def cli_configuration(self):
        return (
            f'host "{HOST}" {{\n  services = {{ "tfe.v2" = "{self.address}/api/v2/", '
            f'"tfe.v2.1" = "{self.address}/api/v2/" }}\n}}\ncredentials "{HOST}" {{\n  token = "made-up"\n}}\n'
        )

    def reply(self, path):
        def resource(kind, **attributes):
            named = {name.replace("_", "-"): value for name, value in attributes.items()}
            return {"id": f"{kind}-1", "type": kind, "attributes": named}

        workspace = resource("workspaces", name="shop", terraform_version="latest", execution_mode="remote")
        replies = {
            "ping": {},
            "entitlement-set": {"data": resource("entitlement-sets", operations=True)},
            "workspaces": {"data": [workspace], "meta": {"pagination": {"current-page": 1, "total-pages": 1}}},
            "shop": {"data": workspace},
            "current-state-version": {
                "data": resource("state-versions", hosted_state_download_url=f"{self.address}/state")
            },
            "state": json.loads(self.state_file.read_text()),
        }
        return replies.get(path.rpartition("/")[2])


@contextmanager
def serving(state_file):
    hcp = Hcp(state_file)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            reply = hcp.reply(urlsplit(self.path).path)
            self.send_response(404 if reply is None else 200)
            self.send_header("TFP-API-Version", "2.6")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def do_POST(self):
            hcp.writes.append(self.path)
            self.send_error(403)

        do_PATCH = do_PUT = do_DELETE = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        hcp.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield hcp
        finally:
            server.shutdown()
