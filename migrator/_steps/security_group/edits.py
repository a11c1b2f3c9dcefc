"""The steps that edit a root's code for a security group."""

from migrator._engine.context import Run
from migrator._errors import BlockedError
from migrator._hcl.edits import remove_nested
from migrator._hcl.module import Module
from migrator._report.model import Reach
from migrator._steps.security_group.base import HandoverStep
from migrator._steps.security_group.writer import Writer, estate_of
from migrator._steps.terraform.editing import TerraformEdit, Work
from migrator._steps.terraform.importing import TerraformImport
from migrator._steps.terraform.inputs import Expected
from migrator._steps.terraform.root import Root
from migrator._tools.rules import DIRECTIONS
from migrator._tools.terraform.address import Address


class SecurityGroupWrite(TerraformEdit, HandoverStep):
    """Write the surveyed groups and their rules into a root, to be imported or created.

    A rule on a group with inline rules goes into that group's block, whose update may then only add that rule.
    """

    uses = "security_group.write"
    reach = Reach.CLOUD

    def _edit(self, run: Run, root: Root, module: Module, work: Work) -> None:
        context = run._context
        # Once the edits have been applied, old rules that are missing were taken out on purpose.
        was_applied = context.editor.edited_by([context.step_id]) and self._ids_in_terraform(root)
        writer = Writer(self.handover, module, root.state(), work)
        writer.write(keep_old_rules=not was_applied)
        if writer.imports:
            TerraformImport(terraform=self.terraform, resources=writer.imports)._edit(run, root, module, work)


class SecurityGroupClose(TerraformEdit, HandoverStep):
    """Take the inline rules that name a replaced group out of a root. Each group's update may only remove those."""

    uses = "security_group.close"
    reach = Reach.CLOUD

    def _edit(self, run: Run, root: Root, module: Module, work: Work) -> None:
        old = set(self.handover._ids())
        if self.handover.strategy != "replace":
            raise BlockedError("the groups were adopted, so their rules stay", "Use this step only with `replace`.")
        estate = estate_of(self.handover, module, root.state())
        for group, host in estate.hosts.items():
            rules = [
                each.rule for each in self.handover.rules if each.rule.group == group and estate.keeps_inline(each.rule)
            ]
            address, removed = Address.parse(host.address), False
            while rules and address.is_root_resource and (block := module.editable(*address.block)):
                peers = [
                    (each, {rule.peer for rule in estate.rules_in(each, group)})
                    for way in DIRECTIONS
                    for each in block.blocks(way)
                ]
                if not (spent := next((each for each, named in peers if named and named <= old), None)):
                    break
                remove_nested(spent)
                removed = True
            if removed:
                work.did("remove rules", host.address, ", ".join(map(str, rules)))
            if removed or {rule.identity for rule in rules} & estate.inline_in_state(group):
                work.allowed.append(Expected(address=host.address, action="update", removes=[*map(str, rules)]))
        if left := [
            each.where(each.text.index(group.encode())) for group in sorted(old) for each in module.documents(group)
        ]:
            raise BlockedError(
                f"the code of {root.label} names the old group in a way that is not edited",
                "Take it out yourself, then run the same command again.",
                details=left,
            )
