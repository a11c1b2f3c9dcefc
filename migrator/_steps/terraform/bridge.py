"""A rollback's edits to a root: the old code, with blocks that carry the state back to it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from migrator._engine.context import Run
from migrator._engine.meeting import not_there_yet
from migrator._engine.observations import Blocked, Done, Edits, FileEdit, Observation
from migrator._engine.undoing import Reversing, RevertFiles
from migrator._errors import BlockedError, ConflictAhead
from migrator._files import normalised, relative
from migrator._hcl.edits import append_block, assignments, block_lines
from migrator._hcl.module import Module
from migrator._hcl.tree import Tree
from migrator._hcl.values import to_hcl
from migrator._report.model import Change, Reach
from migrator._steps.terraform.base import ExclusiveStep
from migrator._steps.terraform.editing import file_edits
from migrator._steps.terraform.inputs import Expected
from migrator._steps.terraform.inverses import is_spent, needs_its_backup
from migrator._steps.terraform.removed_blocks import removed_lines
from migrator._steps.terraform.root import Root
from migrator._steps.terraform.sharing import SharedRoot
from migrator._tools.terraform.address import Address
from migrator._tools.terraform.release import Release
from migrator._tools.terraform.state import State
from migrator._words import listing

# With these, a colleague's apply of the restored code only does our step for us.
_BRIDGE = "rollback.tf"
_OVERRIDE = "rollback_override.tf"
BRIDGE_FILES = (_BRIDGE, _OVERRIDE)
_MARK = "# Written by `migrate rollback`, which deletes this file once the state has been carried back."


class RestoreCode(RevertFiles, ExclusiveStep):
    inverse: list[Expected]
    edited_by: str
    # The inverses of the other environments that the root serves.
    elsewhere: dict[str, list[Expected]]
    accept: bool

    def observe(self, run: Run) -> Observation:
        root, files, warnings = self._root(run), run._context.files, list[str]()
        reverts = self._reverts(run, warnings)
        if run._context.record.finished and not reverts:
            return Done("the code is without these edits already")
        restored = {each.path: each.after for each in reverts}
        bridged = {path: files.read(path) for path in _bridge_files(root.tree(restored))}
        if taken := [path for path, content in bridged.items() if content and not content.startswith(_MARK.encode())]:
            return Blocked(f"{relative(taken[0], run.folder)} is in the way of a rollback", "Give it another name.")
        tree = root.tree(restored | dict.fromkeys(bridged))
        shared = SharedRoot(run, root, self.edited_by)
        _write_bridge(tree, self.elsewhere | {run._context.editor.environment: self.inverse}, shared, root.release)
        bridge = [each for each in file_edits(tree) if not bridged[each.path]]
        warnings += [
            f"Until {tree.label(each.path)} is deleted again, every caller of that module ignores changes to what "
            "it names."
            for each in bridge
            if each.path.parent != root.folder
        ]
        if reverts:
            warnings += self._mind_other_workspaces(root, shared)
        # A kill must leave neither the old code without the bridge, nor an override without the block that it changes.
        edits = sorted([*bridge, *reverts], key=lambda each: each.path.name == _OVERRIDE)
        return self._answer(run, edits, warnings)

    def _mind_other_workspaces(self, root: Root, shared: SharedRoot) -> list[str]:
        """A plain apply may have taken the edits into a state that no rollback will carry back."""
        ahead = []
        for workspace in shared.unlisted_workspaces() if self.inverse else ():
            state = State(root.setup.read_state(workspace), f"{root.path} (workspace {workspace})")
            ahead += [workspace] * (bool(state.managed()) and any(is_spent(each, state, True) for each in self.inverse))
        if not ahead:
            return []
        message = (
            f"the old code of {root.path} would do harm in the workspace {listing(ahead)}, which has its edits too"
        )
        by_hand = "Before anyone applies there, put its state back with `terraform import`, `state mv` or `state rm`."
        if not self.accept:
            raise ConflictAhead(message, f"To go back all the same, add `--accept-conflict`. {by_hand}")
        return [f"T{message[1:]}. {by_hand}"]

    def _is_made_of_blocks(self) -> bool:
        return True


def _bridge_files(tree: Tree) -> list[Path]:
    overrides = dict.fromkeys(module.folder / _OVERRIDE for _, module in tree.local_modules())
    return [*overrides, tree.root.folder / _BRIDGE]


def _write_bridge(tree: Tree, inverses: Mapping[str, Sequence[Expected]], shared: SharedRoot, release: Release) -> None:
    module = tree.root
    inverse = list({(each.action, each.address): each for some in inverses.values() for each in some}.values())
    bridge: list[list[str]] = []
    blocks = {module.document(_BRIDGE): bridge}
    # Without a block for a release, an apply fails at Helm's record of it, and so does no harm.
    for each in (each for each in inverse if not needs_its_backup(each)):
        address = Address.parse(each.address)
        declared = bool(address.module or module.declarations(*address.block))
        if each.action == "import":
            bridge.append(_import_block(each.address, inverses, shared))
            # An import must not carry an update: the old code may have an older revision than the live one.
            ignoring = block_lines(
                f'resource "{address.type}" "{address.name}"', block_lines("lifecycle", ["ignore_changes = all"])
            )
            home = None if tree.first_remote(address.calls) else tree.module(address.calls)
            if home and home.declarations(*address.block):
                overrides = blocks.setdefault(home.document(_OVERRIDE), [])
                overrides += [ignoring] * (ignoring not in overrides)
        elif each.action == "forget" and address.is_root_resource and not declared:
            bridge.append(removed_lines(each.address, release))
        elif each.action == "move":
            if not (declared or any(other.source == each.address for other in inverse)):
                raise BlockedError(
                    f"the code of {module.label} has no block for {each.address}, where {each.source} came from",
                    "Put back the code that you changed for the move, then run the same command again.",
                )
            bridge.append(
                block_lines("moved", assignments({"from": each.source or "", "to": _first_name(module, each.address)}))
            )
    for document, written in blocks.items():
        for lines in [[_MARK], *written] if written else []:
            append_block(document, lines)


def _import_block(address: str, inverses: Mapping[str, Sequence[Expected]], shared: SharedRoot) -> list[str]:
    ids = {
        name: each.source
        for name, some in inverses.items()
        for each in some
        if (each.action, each.address) == ("import", address) and each.source
    }
    if shared.is_uniform(ids):
        return block_lines("import", assignments({"to": address, "id": to_hcl(next(iter(ids.values())))}))
    try:
        selector, keys = shared.selection()
    except BlockedError as error:
        raise ConflictAhead(error.message, error.remedy) from None
    # An environment without an entry has never let go, and imports nothing.
    entries = to_hcl({keys[name]: ids[name] for name in sorted(ids)})
    chosen = f"{{ for name, id in {entries} : name => id if name == {selector} }}"
    return block_lines("import", assignments({"for_each": chosen, "to": address, "id": "each.value"}))


def _first_name(module: Module, address: str) -> str:
    """Only one block may move something to an address. Where the code has one, ours joins the start of its chain."""
    names = [address]
    while (earlier := module.blocks_naming("moved", "to", names[-1])) and earlier[0].expression("from") not in names:
        names.append(earlier[0].expression("from") or "")
    return names[-1]


class DropBridge(Reversing, ExclusiveStep):
    reach = Reach.FILES

    point: str = ""
    others: list[str] = []

    def observe(self, run: Run) -> Observation:
        context, root = run._context, self._root(run)
        found = {path: context.files.read(path) for path in self._files(run, root)}
        edits = [FileEdit(path, text, None, "- … all of it") for path, text in found.items() if text]
        absent = not_there_yet(context, self.point, self.others)
        later = context.journal.after(context.step_id).values()
        names = {relative(path, run.folder) for path in found}
        # Blocks that a later step has written, here or for another environment, are that one's to remove.
        written = (file for record in later for file in record.undo.get("files", []) if file["path"] in names)
        met_again = any(record.undo.get("reached", "the end") != "the end" for record in later)
        if not edits or met_again or any(file["after"] for file in written):
            return Done("there are none")
        # A dry run goes on to judge the code as it will be in the end.
        if absent and not run.dry:
            hides = " Until then, no plan shows what the old code would change in a resource that was imported again."
            context.remarks.append(
                f"{root.path}/{_BRIDGE} stays until the rollback of {listing(absent)} is run again."
                + f"{hides} Read one afterwards, before anyone applies." * any(e.path.name == _OVERRIDE for e in edits)
            )
            return Done(f"they stay for {listing(absent)}")
        return Edits([Change("delete", relative(each.path, run.folder), Reach.FILES) for each in edits], edits=edits)

    def _files(self, run: Run, root: Root) -> list[Path]:
        """In a module, the rollback of another root may have one too."""
        records = [
            file for record in run._context.journal.checkpoint.steps.values() for file in record.undo.get("files", [])
        ]
        ours = {normalised(run.folder / each["path"]) for each in records}
        is_shared = bool(self.others)
        return [path for path in _bridge_files(root.tree()) if path.parent == root.folder or path in ours or is_shared]
