import base64
import json
import subprocess
import uuid
from contextlib import suppress
from pathlib import Path

import pytest
from support import Infra, git, playbook, step, wait_until, write

from migrator._system import go_yaml
from migrator.sandbox._argocd import ARGO
from migrator.sandbox._examples import apply_infra, copy_helm_example, workload


class Shop(Infra):
    """The example, in a namespace of its own, seen through the cluster's API."""

    file = Path("apps/storefront.yaml")

    def __init__(self, sandbox, argocd):
        super().__init__(sandbox)
        self.argocd, self.call, self.namespace = argocd, argocd.cluster.call, f"shop-{uuid.uuid4().hex[:8]}"
        copy_helm_example(sandbox, argocd, Path(), self.namespace)

    def install(self, **templates):
        """With further templates, the chart gets a version of its own."""
        if templates:
            for name, text in templates.items():
                write(f"chart/templates/{name}.yaml", text)
            self.publish()
        apply_infra(self.sandbox, Path())
        self.note()

    def publish(self):
        self.version, chart = f"1.0.0-{self.namespace}", Path("chart/Chart.yaml")
        chart.write_text(chart.read_text().replace("1.0.0", self.version))
        self.edit('"1.0.0"', f'"{self.version}"')
        self.argocd.charts.publish(chart.parent)

    def note(self):
        self.before = self.look()

    def look(self):
        """The objects, and every Pod that has ever been started there, those of hooks too."""
        started = [each for each in self.argocd.kubelet.started if each.startswith(f"{self.namespace}/")]
        return workload(self.argocd, self.namespace), started

    def is_untouched(self):
        assert self.look() == self.before
        return True

    def playbook(self, **inputs):
        usual = {"terraform": "infra", "release": "helm_release.storefront", "application": str(self.file)}
        return playbook(step("helm-to-argocd", usual | inputs, id="shop"))

    def path(self, kind, name="storefront"):
        return f"/{'apis/apps/v1' if kind == 'deployments' else 'api/v1'}/namespaces/{self.namespace}/{kind}/{name}"

    def get(self, kind, name="storefront"):
        return self.call("GET", self.path(kind, name))

    def secret(self, name="storefront"):
        return {key: base64.b64decode(text).decode() for key, text in self.get("secrets", name)["data"].items()}

    def helm(self, *words):
        command = ["helm", *words, "--namespace", self.namespace, "--kubeconfig", "kubeconfig"]
        return subprocess.run(command, capture_output=True, text=True)

    def applications(self):
        return {each["metadata"]["name"]: each for each in self.call("GET", f"{ARGO}/applications")["items"]}

    def standing(self, name="storefront"):
        status = self.applications()[name]["status"]
        return status["sync"]["status"], status["health"]["status"]

    def manifest(self):
        return go_yaml.load_all(self.file.read_bytes(), "")[0]

    def repository_with(self, name, text):
        """Commits the folder `source` with that file, and returns it as an Application's source."""
        git("init", "-q", "-b", "trunk", "source")
        write(f"source/{name}", text)
        git("add", "-A", cwd="source")
        git("commit", "-qm", "Add a file", cwd="source")
        return {"repoURL": f"file://{Path('source').absolute()}", "targetRevision": "trunk"}

    def sync(self, spec, name="storefront"):
        """As Argo CD's button does: with hooks, and with the spec's options."""
        options, info = spec.get("syncPolicy", {}).get("syncOptions", []), [{"name": "by", "value": uuid.uuid4().hex}]
        operation = {"info": info, "sync": {"syncOptions": options}}
        self.call("PATCH", f"{ARGO}/applications/{name}", {"spec": spec, "operation": operation})

        def state():
            return self.applications()[name].get("status", {}).get("operationState", {})

        wait_until(lambda: state().get("operation", {}).get("info") == info and state()["phase"] != "Running")
        assert state()["phase"] == "Succeeded", json.dumps(state())

    def clear_away(self):
        frozen = {"finalizers": None, "annotations": {"argocd.argoproj.io/skip-reconcile": "true"}}
        while names := list(self.applications()):
            for name in names:
                self.call("PATCH", f"{ARGO}/applications/{name}", {"metadata": frozen})
                with suppress(OSError):
                    self.call("DELETE", f"{ARGO}/applications/{name}")
        self.call("DELETE", "/api/v1/namespaces/argocd/secrets?labelSelector=argocd.argoproj.io/secret-type")
        # What carries an Application's name would count as the next one's.
        groups = {"api/v1": "configmaps secrets services", "apis/apps/v1": "deployments"}
        groups |= {"apis/shop.example.com/v1": "promotions", "apis/autoscaling/v1": "horizontalpodautoscalers"}
        for group, kinds in groups.items():
            for kind in kinds.split():
                with suppress(OSError):
                    self.call("DELETE", f"/{group}/namespaces/{self.namespace}/{kind}")


@pytest.fixture
def shop(argocd, sandbox):
    made = Shop(sandbox, argocd)
    yield made
    made.clear_away()
