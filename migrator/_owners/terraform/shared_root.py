"""A root that serves several environments: which they are, and how its code can tell them apart."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from migrator._files import normalised
from migrator._hcl.document import Block, Document
from migrator._hcl.edits import set_attribute
from migrator._hcl.keyed import keyed, parse_keyed
from migrator._hcl.values import plain_string, to_hcl
from migrator._owners.terraform.inputs import TerraformRoot
from migrator._owners.terraform.root import Root
from migrator._owners.terraform.setup import existing_file
from migrator._owners.terraform.steps.base import TerraformStep
from migrator._secrets import looks_secret
from migrator._words import listing
from migrator.sdk import BlockedError, EditRecord, LoadedPlaybook, Run

_WORKSPACE = "terraform.workspace"
_LIKELY_NAMES = ("environment", "environment_name", "env", "env_name", "stage")


def sharers(program: LoadedPlaybook, step_id: str, folder: Path) -> dict[str, TerraformRoot | None]:
    """The other environments in which a step has this root. One whose root is not known offline counts."""
    found = {}
    for name, other in program.others().items():
        step = task.peek(TerraformStep) if (task := other.step(step_id)) else None
        if step is None or step.terraform.dir == folder:
            found[name] = step and step.terraform
    return found


def roots_named(program: LoadedPlaybook) -> Iterator[Path]:
    """By any Terraform step of the playbook, in any environment."""
    tasks = (task for each in (program, *program.others().values()) for task in each.steps)
    return (step.terraform.dir for task in tasks if (step := task.peek(TerraformStep)))


def is_shared_edit(
    edit: EditRecord, base: Path, root: TerraformRoot, others: Mapping[str, TerraformRoot | None]
) -> bool:
    """Whether an edit is in this root, or was made for an environment that has it too, and so in its modules."""
    return normalised(base / edit.path).parent == root.dir or others.get(edit.environment) is not None


def _names_the_environment(selector: str, keys: Mapping[str, str]) -> bool:
    """Any other variable, such as a version, may come to have the value that another environment has now."""
    is_likely = selector == _WORKSPACE or selector.removeprefix("var.") in _LIKELY_NAMES
    return is_likely or all(name == key for name, key in keys.items())


def _workspace(spec: TerraformRoot) -> str:
    # A root that names no workspace has whichever one is selected, which says nothing of another environment.
    return spec.workspace or spec.env.get("TF_WORKSPACE", "default")


class SharedRoot:
    def __init__(self, run: Run, root: Root, step_id: str = "") -> None:
        self._run = run
        self._root = root
        self._own = run.manifest.environment
        step_id = step_id or run.step_id
        self.others = sharers(run.playbook, step_id, root.folder)
        self._listed = {name: run.playbook.others()[name].step(step_id) for name in self.others}

    def inputs_elsewhere(self, model: type[TerraformStep]) -> dict[str, Any]:
        """The step as the other environments have it, where that is known offline."""
        return {name: step for name, task in self._listed.items() if task and (step := task.peek(model))}

    def leaving_the_step_out(self) -> list[str]:
        """The other environments in which its `if` is known not to hold."""
        return [name for name, step in self._listed.items() if step and step.is_left_out()]

    def unlisted_workspaces(self) -> list[str]:
        listed = {self._root.workspace, *(_workspace(spec) for spec in self.others.values() if spec)}
        return [name for name in self._root.setup.workspaces if name not in listed]

    def expression(self, value: Any, elsewhere: Mapping[str, Any] | None = None) -> str:
        """For a value that is this environment's, and those of others as far as they are known."""
        values = {**(elsewhere or {}), self._own: value}
        if self.is_uniform(values):
            return to_hcl(value)
        selector, keys = self.selection()
        return keyed({keys[name]: each for name, each in values.items()}, selector)

    def is_uniform(self, values: Mapping[str, Any]) -> bool:
        """Whether every environment has a value, and all have the same."""
        return {self._own, *self.others} <= values.keys() and len(set(values.values())) == 1

    def add_own(self, block: Block, attribute: str, value: Any) -> bool:
        """Give this environment its entry where the attribute is keyed. Returns whether that took an edit."""
        if not (self.others and (found := parse_keyed(block.expression(attribute) or ""))):
            return False
        values, (selector, keys) = found[0], self.selection(found[1])
        if keys[self._own] not in values:
            set_attribute(block, attribute, keyed(values | {keys[self._own]: value}, selector))
            return True
        if values[keys[self._own]] != value:
            raise BlockedError(f"{block.where}: `{attribute}` is not {value} for {self._own}", "Correct that entry.")
        return False

    def selection(self, wanted: str = "") -> tuple[str, dict[str, str]]:
        """An expression that has another value in each environment, and those values."""
        for selector, keys in self._candidates():
            is_fit = selector == wanted if wanted else _names_the_environment(selector, keys)
            if is_fit and len(set(keys.values()) - {""}) == len(self.others) + 1:
                return selector, keys
        raise BlockedError(
            f"{self._root.path} also serves {listing(self.others)}, and needs a value for each environment, but "
            + (f"{wanted} does not tell them apart" if wanted else "its code cannot tell them apart"),
            'Declare `variable "environment" {}`, and set it in `var_files`, which plain applies use too.',
        )

    def _candidates(self) -> Iterator[tuple[str, dict[str, str]]]:
        specs = {name: spec for name, spec in {self._own: self._root.spec, **self.others}.items() if spec}
        yield _WORKSPACE, {name: _workspace(spec) for name, spec in specs.items()}
        given = {name: self._variables(spec) for name, spec in specs.items()}
        names = [e.labels[0] for e in self._root.module().blocks("variable") if e.expression("sensitive") != "true"]
        for variable in sorted(names):
            keys = {name: values.get(variable) for name, values in given.items()}
            yield (
                f"var.{variable}",
                {n: k for n, k in keys.items() if isinstance(k, str) and not looks_secret(k, variable)},
            )

    def _variables(self, spec: TerraformRoot) -> dict[str, Any]:
        values: dict[str, Any] = {name.removeprefix("TF_VAR_"): text for name, text in spec.env.items()}
        for path in (existing_file(self._run, spec, each) for each in spec.var_files):
            if path.suffix == ".json":
                values |= json.loads(path.read_bytes())
            else:
                document = Document(path, path.read_bytes())
                values |= {name: plain_string(document.source(node)) for name, node in document.attributes().items()}
        return values | spec.vars
