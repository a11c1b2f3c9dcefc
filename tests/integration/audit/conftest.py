import json
from pathlib import Path

import pytest
from support import write


@pytest.fixture
def root(sandbox):
    """Writes a root with a state by hand, from each address's attributes."""

    def make(folder, resources, code="", workspace=""):
        entries = []
        for address, attributes in resources.items():
            *above, kind, name = address.split(".")
            mode, module = ("data", above[:-1]) if above[-1:] == ["data"] else ("managed", above)
            place = {"module": ".".join(module)} if module else {}
            entries.append(
                {"mode": mode, "type": kind, "name": name, "instances": [{"attributes": attributes}], **place}
            )
        state = {"version": 4, "lineage": f"{folder}{workspace}", "serial": 1, "resources": entries}
        write(
            Path(folder, *(["terraform.tfstate.d", workspace] if workspace else []), "terraform.tfstate"),
            json.dumps(state),
        )
        write(Path(folder, "main.tf"), code)
        Path(folder, ".terraform/providers").mkdir(parents=True, exist_ok=True)

    return make
