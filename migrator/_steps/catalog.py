"""The built-in steps. A step's module is imported only when a playbook uses it."""

import importlib

from migrator._engine.step import Step

BUILT_IN = {
    "run": "_steps.commands:RunCommand",
    "pause": "_steps.wait:Pause",
    "assert.command": "_steps.commands:AssertCommand",
    "assert.equal": "_steps.assertions:AssertEqual",
    "assert.file": "_steps.assertions:AssertFile",
    "wait.for": "_steps.wait:WaitFor",
    "wait.until": "_steps.wait:WaitUntil",
    "terraform.apply": "_owners.terraform.steps.apply:TerraformApply",
    "terraform.clean": "_owners.terraform.steps.read_only:TerraformClean",
    "terraform.forget": "_owners.terraform.steps.forget:TerraformForget",
    "terraform.ignore_changes": "_owners.terraform.steps.attributes:TerraformIgnoreChanges",
    "terraform.import": "_owners.terraform.steps.import_:TerraformImport",
    "terraform.move": "_owners.terraform.steps.move:TerraformMove",
    "terraform.outputs": "_owners.terraform.steps.read_only:TerraformOutputs",
    "terraform.set": "_owners.terraform.steps.attributes:TerraformSet",
    "backend.edit": "_handovers.backend.edit:BackendEdit",
    "backend.move": "_handovers.backend.move:BackendMove",
    "backend.reconfigure": "_handovers.backend.edit:BackendReconfigure",
    "ecs.stable": "_steps.ecs:EcsStable",
    "ecs.survey": "_handovers.ecs.survey:EcsSurvey",
    "ecs.unchanged": "_steps.ecs:EcsUnchanged",
    "ecspresso.deploy": "_owners.ecspresso.steps:EcspressoDeploy",
    "ecspresso.diff": "_owners.ecspresso.steps:EcspressoDiff",
    "ecspresso.init": "_handovers.ecs.init:EcspressoInit",
    "ecspresso.verify": "_owners.ecspresso.steps:EcspressoVerify",
    "helm.retire": "_handovers.helm.retire:HelmRetire",
    "helm.survey": "_handovers.helm.survey:HelmSurvey",
    "helm.unchanged": "_handovers.helm.upgrades:HelmUnchanged",
    "argocd.adopt": "_handovers.helm.adopt:ArgocdAdopt",
    "argocd.automate": "_handovers.helm.automate:ArgocdAutomate",
    "argocd.enable": "_handovers.helm.automate:ArgocdEnable",
    "argocd.synced": "_handovers.helm.automate:ArgocdSynced",
    "argocd.write": "_handovers.helm.write:ArgocdWrite",
    "pulumi.config": "_owners.pulumi.steps.config:PulumiConfig",
    "pulumi.outputs": "_owners.pulumi.steps.read_only:PulumiOutputs",
    "pulumi.preview": "_owners.pulumi.steps.read_only:PulumiPreview",
    "pulumi.refresh": "_owners.pulumi.steps.up:PulumiRefresh",
    "pulumi.release": "_owners.pulumi.steps.release:PulumiRelease",
    "pulumi.retain": "_owners.pulumi.steps.release:PulumiRetain",
    "pulumi.up": "_owners.pulumi.steps.up:PulumiUp",
    "iam.allows": "_steps.iam:IamAllows",
    "iam.settle": "_steps.iam:IamSettle",
    "canary.delete_broken": "_owners.pulumi.canary.steps:CanaryDeleteBroken",
    "canary.healthy": "_owners.pulumi.canary.steps:CanaryHealthy",
    "security_group.await_program": "_handovers.security_group.program:SecurityGroupAwaitProgram",
    "security_group.close": "_handovers.security_group.edits:SecurityGroupClose",
    "security_group.delete": "_handovers.security_group.retire:SecurityGroupDelete",
    "security_group.survey": "_handovers.security_group.survey:SecurityGroupSurvey",
    "security_group.unused": "_handovers.security_group.retire:SecurityGroupUnused",
    "security_group.verify": "_handovers.security_group.verify:SecurityGroupVerify",
    "security_group.wait_unused": "_handovers.security_group.retire:SecurityGroupWaitUnused",
    "security_group.write": "_handovers.security_group.edits:SecurityGroupWrite",
}


def built_in(uses: str) -> type[Step]:
    module, name = BUILT_IN[uses].split(":")
    kind: type[Step] = getattr(importlib.import_module(f"migrator.{module}"), name)
    return kind
