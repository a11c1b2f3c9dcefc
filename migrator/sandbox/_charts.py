"""A chart repository on a loopback port: an index over HTTP, or the reading half of an OCI registry over TLS."""

import base64
import hashlib
import io
import json
import ssl
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_LOGIN = b"ci:made-up-login"


class Charts:
    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self._files = {"/v2/": b"{}"}
        self._entries: dict[str, dict[str, Any]] = {}

        self.demands_login = False
        charts = self

        class Handler(BaseHTTPRequestHandler):
            def _is_refused(self) -> bool:
                is_signed_in = self.headers["Authorization"] == f"Basic {base64.b64encode(_LOGIN).decode()}"
                return charts.demands_login and not is_signed_in

            def _content(self) -> bytes:
                return b"" if self._is_refused() else charts._files.get(self.path, b"")

            def do_HEAD(self) -> None:
                content = self._content()
                self.send_response(200 if content else 401 if self._is_refused() else 404)
                self.send_header("WWW-Authenticate", 'Basic realm="charts"')
                self.send_header("Content-Type", _MANIFEST if "/manifests/" in self.path else "application/json")
                self.send_header("Content-Length", str(len(content)))
                self.send_header("Docker-Content-Digest", _digest(content))
                self.end_headers()

            def do_GET(self) -> None:
                self.do_HEAD()
                self.wfile.write(self._content())

            def log_message(self, *_: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'oci' if tls else 'http'}://127.0.0.1:{self.port}/charts"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def publish(self, folder: Path) -> None:
        about, packed = YAML(typ="safe").load(folder / "Chart.yaml"), io.BytesIO()
        name, version = about["name"], about["version"]
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for file in sorted(path for path in folder.rglob("*") if path.is_file()):
                archive.add(file, f"{name}/{file.relative_to(folder)}")
        self._entries.setdefault(name, {})[version] = about | {"urls": [f"{name}-{version}.tgz"]}
        index = {"apiVersion": "v1", "entries": {each: [*found.values()] for each, found in self._entries.items()}}
        self._files[f"/charts/{name}-{version}.tgz"] = packed.getvalue()
        self._files["/charts/index.yaml"] = json.dumps(index).encode()

        def blob(kind: str, content: bytes) -> dict[str, Any]:
            self._files[f"/v2/charts/{name}/blobs/{_digest(content)}"] = content
            return {"mediaType": f"application/vnd.cncf.helm.{kind}", "digest": _digest(content), "size": len(content)}

        parts = {
            "config": blob("config.v1+json", json.dumps(about).encode()),
            "layers": [blob("chart.content.v1.tar+gzip", packed.getvalue())],
        }
        manifest = json.dumps({"schemaVersion": 2, "mediaType": _MANIFEST, **parts}).encode()
        for tag in (version, _digest(manifest)):
            self._files[f"/v2/charts/{name}/manifests/{tag}"] = manifest
        self._files[f"/v2/charts/{name}/tags/list"] = json.dumps({"tags": [*self._entries[name]]}).encode()

    def withdraw(self, name: str, version: str) -> None:
        del self._files[f"/charts/{name}-{version}.tgz"]


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"
