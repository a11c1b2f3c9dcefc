from pathlib import Path
from typing import Any

from support import assert_ok, playbook, step

import migrator


class Echo(migrator.Step):
    uses = "test.echo"

    value: Any = None
    path: Path | None = None

    def observe(self, run):
        return migrator.Done("echoed", outputs={"value": self.value, "path": str(self.path)})


def echoed(value, declared, **options):
    path = playbook(
        step("test.echo", {"value": value}, id="e"), inputs=declared, outputs={"value": "${{ steps.e.outputs.value }}"}
    )
    return assert_ok(migrator.plan(path, **options)).outputs["value"]
