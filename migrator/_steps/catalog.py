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
    "backend.edit": "backend.editing:BackendEdit",
    "backend.move": "backend.moving:BackendMove",
    "backend.reconfigure": "backend.editing:BackendReconfigure",
    "ecs.stable": "ecs.checks:EcsStable",
    "ecs.survey": "ecs.survey:EcsSurvey",
    "ecs.unchanged": "ecs.checks:EcsUnchanged",
    "ecspresso.deploy": "ecspresso.commands:EcspressoDeploy",
    "ecspresso.diff": "ecspresso.commands:EcspressoDiff",
    "ecspresso.init": "ecspresso.init:EcspressoInit",
    "ecspresso.verify": "ecspresso.commands:EcspressoVerify",
    "helm.retire": "helm.retiring:HelmRetire",
    "helm.survey": "helm.survey:HelmSurvey",
    "helm.unchanged": "helm.upgrades:HelmUnchanged",
    "argocd.adopt": "argocd.adopting:ArgocdAdopt",
    "argocd.automate": "argocd.finishing:ArgocdAutomate",
    "argocd.enable": "argocd.finishing:ArgocdEnable",
    "argocd.synced": "argocd.finishing:ArgocdSynced",
    "argocd.write": "argocd.writing:ArgocdWrite",
    "pulumi.config": "pulumi.config:PulumiConfig",
    "pulumi.outputs": "pulumi.reading:PulumiOutputs",
    "pulumi.preview": "pulumi.reading:PulumiPreview",
    "pulumi.refresh": "pulumi.updating:PulumiRefresh",
    "pulumi.release": "pulumi.releasing:PulumiRelease",
    "pulumi.retain": "pulumi.releasing:PulumiRetain",
    "pulumi.up": "pulumi.updating:PulumiUp",
    "iam.allows": "iam:IamAllows",
    "iam.settle": "iam:IamSettle",
    "canary.delete_broken": "canary.steps:CanaryDeleteBroken",
    "canary.healthy": "canary.steps:CanaryHealthy",
    "security_group.await_program": "security_group.program:SecurityGroupAwaitProgram",
    "security_group.close": "security_group.edits:SecurityGroupClose",
    "security_group.delete": "security_group.retiring:SecurityGroupDelete",
    "security_group.survey": "security_group.survey:SecurityGroupSurvey",
    "security_group.unused": "security_group.retiring:SecurityGroupUnused",
    "security_group.verify": "security_group.verify:SecurityGroupVerify",
    "security_group.wait_unused": "security_group.retiring:SecurityGroupWaitUnused",
    "security_group.write": "security_group.edits:SecurityGroupWrite",
}


def built_in(uses: str) -> type[Step]:
    module, name = BUILT_IN[uses].split(":")
    kind: type[Step] = getattr(importlib.import_module(f"{__package__}.{module}"), name)
    return kind
