import json
from pathlib import Path

import pytest
from support import write


class Infra:
    """A root of `terraform_data` resources: the real Terraform, with no provider to start."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.main = Path("infra/main.tf")

    def __call__(self, *arguments, check=True):
        return self.sandbox.terraform(Path("infra"), *arguments, check=check)

    def create(self, code):
        write(self.main, code)
        self("init")
        self("apply", "-auto-approve")

    def edit(self, old, new):
        assert old in self.main.read_text()
        self.main.write_text(self.main.read_text().replace(old, new))

    def add(self, code):
        self.main.write_text(f"{self.main.read_text()}\n{code}\n")

    def ids(self):
        resources = json.loads(self("state", "pull").stdout or "{}").get("resources", [])
        return {
            ".".join(filter(None, [each.get("module"), each["name"], str(one.get("index_key", ""))])): one[
                "attributes"
            ]["id"]
            for each in resources
            for one in each["instances"]
        }

    def is_clean(self):
        return self("plan", "-detailed-exitcode", check=False).returncode == 0


@pytest.fixture
def infra(sandbox):
    return Infra(sandbox)
