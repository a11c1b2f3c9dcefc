"""The built-in steps. A step's module is imported only when a playbook uses it."""

import importlib

from migrator._engine.step import Step

BUILT_IN = {
    "run": "commands:RunCommand",
    "pause": "waiting:Pause",
    "assert.command": "commands:AssertCommand",
    "assert.equal": "assertions:AssertEqual",
    "assert.file": "assertions:AssertFile",
    "wait.for": "waiting:WaitFor",
    "wait.until": "waiting:WaitUntil",
    "terraform.apply": "terraform.apply:TerraformApply",
    "terraform.clean": "terraform.reading:TerraformClean",
    "terraform.forget": "terraform.forgetting:TerraformForget",
    "terraform.ignore_changes": "terraform.attributes:TerraformIgnoreChanges",
    "terraform.import": "terraform.importing:TerraformImport",
    "terraform.move": "terraform.moving:TerraformMove",
    "terraform.outputs": "terraform.reading:TerraformOutputs",
    "terraform.set": "terraform.attributes:TerraformSet",
    "ecs.stable": "ecs.checks:EcsStable",
    "ecs.survey": "ecs.survey:EcsSurvey",
    "ecs.unchanged": "ecs.checks:EcsUnchanged",
    "ecspresso.deploy": "ecspresso.commands:EcspressoDeploy",
    "ecspresso.diff": "ecspresso.commands:EcspressoDiff",
    "ecspresso.init": "ecspresso.init:EcspressoInit",
    "ecspresso.verify": "ecspresso.commands:EcspressoVerify",
}


def built_in(uses: str) -> type[Step]:
    module, name = BUILT_IN[uses].split(":")
    kind: type[Step] = getattr(importlib.import_module(f"{__package__}.{module}"), name)
    return kind
