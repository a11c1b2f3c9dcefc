"""What a step needs to read a Terraform root, or to edit one and have the edits applied through the gate."""

from migrator._owners.terraform.editor.root_editor import RootEditor
from migrator._owners.terraform.inputs import Expected, TerraformRoot
from migrator._owners.terraform.steps.base import TerraformStep
from migrator._owners.terraform.steps.edit import TerraformEdit

__all__ = ["Expected", "RootEditor", "TerraformEdit", "TerraformRoot", "TerraformStep"]
