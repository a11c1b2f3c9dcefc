"""Stands in for the kubelet: no container runs, but each Pod becomes ready, or ends well if it is a Job's."""

import http.client
import json
import threading
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from migrator.sandbox._cluster import Cluster


class Kubelet:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        # Each Pod that has ever been started, as `namespace/name`.
        self.started: list[str] = []
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        with suppress(OSError, ValueError, http.client.HTTPException):
            while True:
                with self._cluster.open("GET", "/api/v1/pods?watch=1&resourceVersion=0&timeoutSeconds=50") as events:
                    for event in map(json.loads, events):
                        if (
                            event["type"] in ("ADDED", "MODIFIED")
                            and event["object"]["status"].get("phase") == "Pending"
                        ):
                            self._start(event["object"])

    def _start(self, pod: dict[str, Any]) -> None:
        namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}
        stays = pod["spec"]["restartPolicy"] == "Always"
        pod["status"] |= {"phase": "Running", "conditions": [ready]} if stays else {"phase": "Succeeded"}
        # If the Pod has changed meanwhile, another event follows.
        with suppress(OSError):
            self._cluster.call("PUT", f"/api/v1/namespaces/{namespace}/pods/{name}/status", pod)
            self.started.append(f"{namespace}/{name}")
