"""One workspace of a Terraform root, as an owner."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from migrator._files import relative
from migrator._hcl.tree import Tree
from migrator._owners.terraform import gate
from migrator._owners.terraform.discovery import find_roots
from migrator._owners.terraform.inputs import TerraformRoot
from migrator._owners.terraform.root import Root, open_root
from migrator._owners.terraform.state import Instance, State
from migrator._owners.terraform.steps.forget import TerraformForget
from migrator._owners.terraform.steps.import_ import TerraformImport
from migrator._resources.types import resource_type
from migrator._system.aws import Arn
from migrator.sdk import Change, Claim, Owner, Resource, Run, Step


@dataclass
class Workspace:
    """The workspaces of a root share its `init` and its parsed code."""

    root: Root
    tree: Tree
    name: str
    label: str
    _state: State | None = None

    @property
    def state(self) -> State:
        # Before Python 3.12, `cached_property` would let only one thread read a state at a time.
        self._state = self._state or State(self.root.setup.read_state(self.name), self.label)
        return self._state


class TerraformOwner(Owner):
    tool = "Terraform"

    terraform: TerraformRoot

    # Only for those that come from `at`.
    _workspace: Workspace | None = None

    @property
    def workspace(self) -> Workspace:
        assert self._workspace
        return self._workspace

    @classmethod
    def discover(cls, files: Sequence[Path]) -> list[Path]:
        return find_roots(files)

    @classmethod
    def at(cls, run: Run, path: Path) -> Iterator[Self]:
        root = Root(run, TerraformRoot(dir=path))
        tree = root.tree()
        for name in root.setup.workspaces:
            owner = cls(terraform=TerraformRoot(dir=path, workspace=name))
            owner._workspace = Workspace(root, tree, name, owner.label(run))
            yield owner

    def label(self, run: Run) -> str:
        path, workspace = relative(self.terraform.dir, run.folder), self.terraform._workspace()
        return path if workspace == "default" else f"{path} (workspace {workspace})"

    def claims(self, run: Run) -> list[Claim]:
        state = self._workspace.state if self._workspace else open_root(run, self.terraform).state()
        return [*map(_claim, state.managed())]

    def pending(self, run: Run) -> list[Change]:
        root = open_root(run, self.terraform)
        if (plan := root.plan()).changes:
            root.terraform().read_in_detail(plan)
        return [*map(gate.as_change, plan.changes)]

    def adopt(self, resources: Sequence[Resource]) -> list[Step]:
        """Their blocks must be in the code."""
        ids = {each.address: _import_id(each) for each in resources}
        return [TerraformImport(terraform=self.terraform, resources=ids)]

    def release(self, resources: Sequence[Resource]) -> list[Step]:
        return [TerraformForget(terraform=self.terraform, resources=[each.address for each in resources])]


def _claim(instance: Instance) -> Claim:
    def plain(name: str) -> str:
        return "" if name in instance.sensitive else str(instance.attributes.get(name) or "")

    arn = text if Arn.parse(text := plain("arn") or plain("id")) else ""
    return Claim(
        instance.address, instance.type, plain("id"), arn, region=plain("region"), attributes=instance.attributes
    )


def _import_id(resource: Resource) -> str:
    return resource.arn if resource.arn and resource_type(resource.type).imported_by == "arn" else resource.id
