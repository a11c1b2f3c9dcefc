"""The `terraform.import` step."""

from pydantic import Field

from migrator._owners.terraform.editor.imports import import_resources
from migrator._owners.terraform.editor.root_editor import RootEditor
from migrator._owners.terraform.inputs import ResourceAddress
from migrator._owners.terraform.steps.edit import TerraformEdit
from migrator.sdk import Text


class TerraformImport(TerraformEdit):
    """Import resources whose blocks are in the code. An import that would also change the live resource blocks.

    An id that is a secret, such as that of a `random_password`, reaches Terraform through a variable, and is not
    written into the code.
    """

    uses = "terraform.import"

    resources: dict[ResourceAddress, Text] = Field(description="For each address, the id to import.")

    def edit(self, editor: RootEditor) -> None:
        elsewhere = editor.shared.inputs_elsewhere(TerraformImport)
        import_resources(editor, self.resources, {name: step.resources for name, step in elsewhere.items()})
