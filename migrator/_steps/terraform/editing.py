"""The base of steps that edit a root's code, and call for the state change that goes with it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from migrator._engine.context import Run
from migrator._engine.observations import Deferred, Done, Edits, FileEdit, Observation
from migrator._engine.program import Task
from migrator._engine.step import EditStep
from migrator._engine.way_back import WayBack
from migrator._errors import BlockedError
from migrator._files import normalised
from migrator._hcl.diff import safe_diff
from migrator._hcl.document import Block, Document
from migrator._hcl.module import Module
from migrator._report.model import Change, Reach
from migrator._steps.terraform.apply import TerraformApply
from migrator._steps.terraform.base import ExclusiveStep, TerraformStep, state_identity
from migrator._steps.terraform.inputs import Expected
from migrator._steps.terraform.inverses import inverses
from migrator._steps.terraform.root import Root
from migrator._steps.terraform.sharing import SharedRoot
from migrator._tools.terraform.address import Address
from migrator._words import did_you_mean, listing

# Where `import`, `moved` and `removed` blocks go when they have no block to stand beside.
MIGRATIONS_FILE = "migrations.tf"


@dataclass
class Work:
    """What an edit step did to the module in memory, and what it wants of the state."""

    changes: list[Change] = field(default_factory=list)
    # Changes that the next plan must hold, and changes that it may hold.
    awaited: list[Expected] = field(default_factory=list)
    allowed: list[Expected] = field(default_factory=list)
    # What undoes the allowed changes. That of the awaited ones is worked out.
    inverse: list[Expected] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    # Whether the code now holds a value that is right for this state alone.
    holds_ids: bool = False

    def did(self, action: str, target: str, because: str = "") -> None:
        self.changes.append(Change(action, target, Reach.FILES, because, parts=(because,)))


class TerraformEdit(ExclusiveStep, EditStep):
    reach = Reach.STATE

    def _edit(self, run: Run, root: Root, module: Module, work: Work) -> None:
        raise NotImplementedError

    def _way_back(self, way: WayBack) -> None:
        from migrator._steps.terraform.going_back import undo_edit

        undo_edit(way, self.terraform)

    @classmethod
    def _way_back_unbuilt(cls, way: WayBack, task: Task) -> None:
        from migrator._steps.terraform.going_back import undo_edit

        if step := task.peek(TerraformStep):
            undo_edit(way, step.terraform)
        else:
            way.refuse("its Terraform root comes from a step that has not run")

    @classmethod
    def _was_made_elsewhere(cls, run: Run, task: Task) -> bool:
        edits = [each for each in run._context.editor.edits_of(task.id) if each.environment != (run.environment or "")]
        step = task.peek(TerraformStep) if edits else None
        return any(step and normalised(run.folder / each.path).parent == step.terraform.dir for each in edits)

    def observe(self, run: Run) -> Observation:
        root, context, work = self._root(run), run._context, Work()
        module = root.module()
        try:
            self._edit(run, root, module, work)
        except BlockedError as error:
            if not (root.unsettled_by and error.about):
                raise
            reason = f'for now there is {error.message}, but "{root.unsettled_by}" comes first'
            return Deferred(reason, [Change(self.uses.partition(".")[2], error.about, self.reach)])
        edits = file_edits(module)
        _mind_other_states(run, root, work, bool(edits))
        expects = [each.model_dump(exclude_none=True) for each in (*work.awaited, *work.allowed)]
        recalled = context.editor.recall(context.step_id)
        if expects or work.facts or recalled:
            # It only grows: once a change has been made, the state no longer shows what undoes it.
            inverse = {(each["action"], each["address"]): each for each in recalled.get("inverse", [])}
            for each in (*inverses(root.state(), work.awaited), *work.inverse):
                inverse.setdefault((each.action, each.address), each.model_dump(exclude_none=True))
            facts = {"state": state_identity(root), "expects": expects, "inverse": list(inverse.values())}
            context.remember(facts | work.facts)
        if expects:
            root.awaited += [each for each in work.awaited if each not in root.awaited]
            context.follow_up(TerraformApply(terraform=self.terraform))
        if not edits:
            return Done("the code has these edits already", warnings=work.warnings)
        return Edits(work.changes, edits=edits, warnings=work.warnings)


def _mind_other_states(run: Run, root: Root, work: Work, edits: bool) -> None:
    context, shared = run._context, SharedRoot(run, root)
    others = shared.others
    if edits and (without := shared.leaving_the_step_out()):
        raise BlockedError(
            f"{root.path} also serves {listing(without)}, where this step is left out but its edits would act",
            "Give the environments of one root the same `method` and conditions, or make the edit by hand.",
        )
    if edits and others and work.holds_ids:
        raise BlockedError(
            f"this edit would put an id of one environment into {root.path}, which also serves {listing(others)}",
            "Give the root a data source for it, or write that line by hand. Then run the same command again.",
        )
    if edits and others:
        work.warnings.append(f"The edits to {root.path} act in {listing(others)} too, at the next apply there.")
    if edits and root.may_serve_other_states and (not others or len(root.setup.workspaces) > len(others) + 2):
        work.warnings.append(
            f"If {root.path} serves other workspaces or backends, these edits act there too at the next apply."
        )
    recorded = context.editor.recall_by_environment(context.step_id)
    lacking = [name for name in others if name not in recorded]
    if lacking and work.awaited and not context.program.prepares_all:
        context.remarks.append(
            f"The manifest lacks the ids of {listing(lacking)}. Add them before these edits are merged, "
            f"with `migrate prepare --env {lacking[0]}`."
        )


def file_edits(module: Module) -> list[FileEdit]:
    for document in module.changed():
        if document.path.is_symlink():
            raise BlockedError(
                f"{document.label} is a link, so an edit would change whatever else shares that file",
                "Replace the link with a copy first, or make the edit by hand.",
            )
    # So that a kill between two writes loses nothing: a `moved` block comes before its rename, and a resource's block
    # goes only after what was derived from it is in place.
    ordered = sorted(module.changed(), key=lambda each: (each.path.name != MIGRATIONS_FILE, _loses_a_resource(each)))
    return [FileEdit(each.path, each.original, each.text, safe_diff(each)) for each in ordered]


def _loses_a_resource(document: Document) -> bool:
    return len(document.blocks("resource")) < len(Document(document.path, document.original).blocks("resource"))


def root_block(module: Module, address: str) -> Block:
    """The resource block that an edit is to change."""
    parsed = Address.parse(address)
    if not parsed.is_root_resource:
        raise cannot_edit(address)
    block = module.editable(*parsed.block)
    if block is None and (removed := module.blocks_naming("removed", "from", address)):
        raise BlockedError(
            f"{removed[0].where}: a `removed` block has taken the place of {address}",
            "If the state still holds it, restore the edited files from git, and run the same command again.",
            about=address,
        )
    if block is None:
        known = [".".join(each.labels) for each in module.blocks("resource", parsed.type)]
        remedy = did_you_mean(address, known, "blocks of that type")
        raise BlockedError(f"no block for {address} in the code of {module.label}", remedy, about=address)
    return block


def cannot_edit(address: str) -> BlockedError:
    return BlockedError(
        f"{address} is in a module or is one instance of several, and only whole blocks of the root are edited",
        "Name the whole resource. For one in a module, make the edit by hand.",
    )


def require_version(root: Root, needed: Sequence[int], feature: str) -> None:
    if root.version < tuple(needed):
        found, wanted = (".".join(map(str, version)) for version in (root.version, needed))
        raise BlockedError(f"{feature} need Terraform {wanted}, and this is {found}", "Upgrade Terraform first.")
