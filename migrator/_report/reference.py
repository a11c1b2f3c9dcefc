"""The step reference as Markdown."""

import json
from collections.abc import Iterator, Sequence

from migrator._report.markdown import table
from migrator._report.model import InputInfo, StepInfo

_INTRODUCTION = """\
# Step reference

Generated from the code by `make docs`. [Playbooks](playbooks.md) explains the shared inputs: a Terraform
root, `aws`, a duration and a check; and [Pulumi](pulumi.md) a stack.
A *check* only reads, and can also stand under `requires` and `until`."""


def reference(steps: Sequence[StepInfo]) -> str:
    return "\n\n".join([_INTRODUCTION, *(part for step in steps for part in entry(step))]) + "\n"


def entry(step: StepInfo) -> Iterator[str]:
    yield f"## `{step.uses}`"
    yield step.description
    yield f"A {step.kind}." + (f" In Python: `migrator.{step.python_class}`." if step.python_class else "")
    if step.inputs:
        rows = [[f"`{each.name}`", each.type, _default(each), each.description] for each in step.inputs]
        yield table(["Input", "Type", "Default", "Meaning"], rows)
    if step.outputs:
        yield table(["Output", "Meaning"], [[f"`{name}`", meaning] for name, meaning in step.outputs.items()])


def _default(each: InputInfo) -> str:
    if each.required:
        return "required"
    return "" if each.default in (None, "", [], {}) else f"`{json.dumps(each.default).strip(chr(34))}`"
