"""The steps that edit a root's code for a security group, and how a new group is taken away again."""

from functools import partial

from migrator._handovers.security_group.blocks import older_import_id
from migrator._handovers.security_group.close import mentions, remove_old_rules
from migrator._handovers.security_group.handover import Group, HandoverStep, LiveHandoverStep, translated
from migrator._handovers.security_group.in_terraform import OLDER_RULE, estate_of
from migrator._handovers.security_group.retire import SecurityGroupDelete, SecurityGroupWaitUnused
from migrator._handovers.security_group.shared_root import fit_for_sharing
from migrator._handovers.security_group.writer import Writer
from migrator._owners.terraform.editor.root_editor import RootEditor
from migrator._owners.terraform.root import Root
from migrator._owners.terraform.steps.base import TerraformStep
from migrator._owners.terraform.steps.edit import TerraformEdit
from migrator._owners.terraform.steps.import_ import TerraformImport
from migrator._resources.rules import Rule
from migrator._words import listing
from migrator.sdk import BlockedError, Done, Observation, Reach, RollbackPlan, RollbackStep, Run


class SecurityGroupWrite(TerraformEdit, LiveHandoverStep):
    """Write the surveyed groups and their rules into a root, to be imported or created.

    A rule on a group with inline rules goes into that group's block, whose update may then only add that rule.
    """

    uses = "security_group.write"
    reach = Reach.CLOUD

    def edit(self, editor: RootEditor) -> None:
        run, root = editor.run, editor.root
        # Once the edits have been applied, old rules that are missing were taken out on purpose.
        was_applied = run.manifest.edited_by([run.step_id]) and self._ids_in_terraform(root)
        writer = Writer(self.handover, editor.module, root.state(), editor.result)
        writer.write(keep_old_rules=not was_applied)
        if editor.shared.others:
            fit_for_sharing(editor, self.handover)
        if writer.imports:
            TerraformImport(terraform=self.terraform, resources=writer.imports).edit(editor)
        for address, made in writer.creations.items():
            root.finders[address] = partial(self._find, run, root, address, made)

    def _find(self, run: Run, root: Root, address: str, made: Group | Rule) -> str | None:
        """The name of a new group was free at the survey, and AWS allows no rule twice."""
        ec2 = self._ec2(run)
        if isinstance(made, Group):
            named = [each for each in ec2.groups().values() if each.vpc == made.vpc and each.id != made.id]
            if made.new_name.endswith("-"):
                return None if any(each.name.startswith(made.new_name) for each in named) else ""
            return next((each.id for each in named if each.name == made.new_name), "")
        ids = self._ids_in_terraform(root)
        rule = translated(made, {each.address: ids[each.id] for each in self.handover.groups if each.id in ids})
        live = [each.id for each in ec2.rules([rule.group]) if each.rule.identity == rule.identity]
        return older_import_id([rule]) if live and address.startswith(f"{OLDER_RULE}.") else next(iter(live), "")

    def plan_rollback(self, rollback: RollbackPlan) -> None:
        if self.handover.strategy == "adopt":
            super().plan_rollback(rollback)
            return
        # The reverted code lacks the old group's rules too, so Terraform cannot take the new group away.
        found = rollback.add("Find the new group", _NewGroups(terraform=self.terraform, handover=self.handover))

        def add(name: str, kind: type[LiveHandoverStep]) -> None:
            rollback.add_from(
                found,
                name,
                kind,
                lambda new: {"handover": new["handover"], "aws": self.aws},
                lambda new: bool(new["handover"]["groups"]),
            )

        add("Wait until nothing uses the new group", SecurityGroupWaitUnused)
        super().plan_rollback(rollback)
        add("Delete the new group and its rules", SecurityGroupDelete)


class SecurityGroupClose(TerraformEdit, HandoverStep):
    """Take the inline rules that name a replaced group out of a root. Each group's update may only remove those."""

    uses = "security_group.close"
    reach = Reach.CLOUD

    def edit(self, editor: RootEditor) -> None:
        root, module = editor.root, editor.module
        if self.handover.strategy != "replace":
            raise BlockedError("the groups were adopted, so their rules stay", "Use this step only with `replace`.")
        remove_old_rules(self.handover, estate_of(self.handover, module, root.state()), editor.result)
        if left := mentions(module, self.handover._ids()):
            raise BlockedError(
                f"the code of {root.label} names the old group in a way that is not edited",
                "Take it out yourself, then run the same command again.",
                details=left,
            )


class _NewGroups(RollbackStep, TerraformStep, HandoverStep):
    """Gives the handover with the new groups in the place of the old, while the state still says which they are."""

    reach = Reach.NOTHING

    def observe(self, run: Run) -> Observation:
        ids, handover = self._ids_in_terraform(self._root(run)), self.handover
        groups = [each.model_copy(update={"id": ids[each.id]}) for each in handover.groups if each.id in ids]
        rules = [each.model_copy(update={"rule": translated(each.rule, ids)}) for each in handover.rules]
        swapped = handover.model_copy(update={"groups": groups, "rules": rules, "inline": []})
        return Done(listing(ids.values()) or "there is none", outputs={"handover": swapped.model_dump(mode="json")})
