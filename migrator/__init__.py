"""Hand live infrastructure from one tool to another, by rehearsed and resumable playbooks.

The names here and in `migrator.sandbox` are the public API. Each is imported on first use, so that the command
line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from migrator._api.auditing import audit
    from migrator._api.catalog import steps
    from migrator._api.checkpoints import skip, status, unlock, validate
    from migrator._api.commenting import comment
    from migrator._api.doctor import doctor
    from migrator._api.new import new
    from migrator._api.running import Interrupted, plan, prepare, rollback, run
    from migrator._api.schema import schema
    from migrator._api.tidying import tidy
    from migrator._engine.context import Run
    from migrator._engine.observations import Blocked, Deferred, Done, Needed, Observation, Unchecked
    from migrator._engine.step import Check, Step
    from migrator._errors import BlockedError, LockedError, MigratorError, PausedError, PlaybookError, StepFailed
    from migrator._playbook.python import Playbook, Use
    from migrator._report.audit import Audit, AuditedSource, Draft, Finding
    from migrator._report.model import (
        Blocker,
        Change,
        Checkup,
        Event,
        FileChange,
        HistoryEntry,
        InputInfo,
        Ownership,
        Posted,
        Reach,
        Report,
        RunbookEntry,
        RunStatus,
        StepInfo,
        StepReport,
    )
    from migrator._steps.argocd.adopting import ArgocdAdopt
    from migrator._steps.argocd.finishing import ArgocdAutomate, ArgocdEnable, ArgocdSynced
    from migrator._steps.argocd.writing import ArgocdWrite
    from migrator._steps.assertions import AssertEqual, AssertFile
    from migrator._steps.aws import AwsStep
    from migrator._steps.backend.editing import BackendEdit, BackendReconfigure
    from migrator._steps.backend.moving import BackendMove
    from migrator._steps.canary.steps import CanaryDeleteBroken, CanaryHealthy
    from migrator._steps.commands import AssertCommand, RunCommand
    from migrator._steps.ecs.checks import EcsStable, EcsUnchanged
    from migrator._steps.ecs.survey import EcsSurvey
    from migrator._steps.ecspresso.commands import EcspressoDeploy, EcspressoDiff, EcspressoVerify
    from migrator._steps.ecspresso.init import EcspressoInit
    from migrator._steps.helm.retiring import HelmRetire
    from migrator._steps.helm.survey import HelmSurvey
    from migrator._steps.helm.upgrades import HelmUnchanged
    from migrator._steps.iam import IamAllows, IamSettle
    from migrator._steps.pulumi.config import PulumiConfig
    from migrator._steps.pulumi.reading import PulumiOutputs, PulumiPreview
    from migrator._steps.pulumi.releasing import PulumiRelease, PulumiRetain
    from migrator._steps.pulumi.updating import PulumiRefresh, PulumiUp
    from migrator._steps.security_group.edits import SecurityGroupClose, SecurityGroupWrite
    from migrator._steps.security_group.program import SecurityGroupAwaitProgram
    from migrator._steps.security_group.retiring import (
        SecurityGroupDelete,
        SecurityGroupUnused,
        SecurityGroupWaitUnused,
    )
    from migrator._steps.security_group.survey import SecurityGroupSurvey
    from migrator._steps.security_group.verify import SecurityGroupVerify
    from migrator._steps.terraform.apply import TerraformApply
    from migrator._steps.terraform.attributes import TerraformIgnoreChanges, TerraformSet
    from migrator._steps.terraform.forgetting import TerraformForget
    from migrator._steps.terraform.importing import TerraformImport
    from migrator._steps.terraform.moving import TerraformMove
    from migrator._steps.terraform.reading import TerraformClean, TerraformOutputs
    from migrator._steps.waiting import Pause, WaitFor, WaitUntil

_MODULES = {
    "_api.auditing": "audit",
    "_api.new": "new",
    "_report.audit": "Audit AuditedSource Draft Finding",
    "_api.catalog": "steps",
    "_api.checkpoints": "skip status unlock validate",
    "_api.commenting": "comment",
    "_api.doctor": "doctor",
    "_api.schema": "schema",
    "_api.tidying": "tidy",
    "_api.running": "Interrupted plan prepare rollback run",
    "_engine.context": "Run",
    "_engine.observations": "Blocked Deferred Done Needed Observation Unchecked",
    "_engine.step": "Check Step",
    "_errors": "BlockedError LockedError MigratorError PausedError PlaybookError StepFailed",
    "_playbook.python": "Playbook Use",
    "_report.model": (
        "Blocker Change Checkup Event FileChange HistoryEntry InputInfo Ownership Posted Reach Report RunbookEntry "
        "RunStatus StepInfo StepReport"
    ),
    "_steps.assertions": "AssertEqual AssertFile",
    "_steps.aws": "AwsStep",
    "_steps.argocd.adopting": "ArgocdAdopt",
    "_steps.argocd.finishing": "ArgocdAutomate ArgocdEnable ArgocdSynced",
    "_steps.argocd.writing": "ArgocdWrite",
    "_steps.helm.retiring": "HelmRetire",
    "_steps.helm.survey": "HelmSurvey",
    "_steps.helm.upgrades": "HelmUnchanged",
    "_steps.backend.editing": "BackendEdit BackendReconfigure",
    "_steps.backend.moving": "BackendMove",
    "_steps.commands": "AssertCommand RunCommand",
    "_steps.ecs.checks": "EcsStable EcsUnchanged",
    "_steps.ecs.survey": "EcsSurvey",
    "_steps.ecspresso.commands": "EcspressoDeploy EcspressoDiff EcspressoVerify",
    "_steps.ecspresso.init": "EcspressoInit",
    "_steps.canary.steps": "CanaryDeleteBroken CanaryHealthy",
    "_steps.iam": "IamAllows IamSettle",
    "_steps.pulumi.config": "PulumiConfig",
    "_steps.pulumi.reading": "PulumiOutputs PulumiPreview",
    "_steps.pulumi.releasing": "PulumiRelease PulumiRetain",
    "_steps.pulumi.updating": "PulumiRefresh PulumiUp",
    "_steps.security_group.edits": "SecurityGroupClose SecurityGroupWrite",
    "_steps.security_group.program": "SecurityGroupAwaitProgram",
    "_steps.security_group.retiring": "SecurityGroupDelete SecurityGroupUnused SecurityGroupWaitUnused",
    "_steps.security_group.survey": "SecurityGroupSurvey",
    "_steps.security_group.verify": "SecurityGroupVerify",
    "_steps.terraform.apply": "TerraformApply",
    "_steps.terraform.attributes": "TerraformIgnoreChanges TerraformSet",
    "_steps.terraform.forgetting": "TerraformForget",
    "_steps.terraform.importing": "TerraformImport",
    "_steps.terraform.moving": "TerraformMove",
    "_steps.terraform.reading": "TerraformClean TerraformOutputs",
    "_steps.waiting": "Pause WaitFor WaitUntil",
}

__all__ = [
    "ArgocdAdopt",
    "ArgocdAutomate",
    "ArgocdEnable",
    "ArgocdSynced",
    "ArgocdWrite",
    "AssertCommand",
    "AssertEqual",
    "AssertFile",
    "Audit",
    "AuditedSource",
    "AwsStep",
    "BackendEdit",
    "BackendMove",
    "BackendReconfigure",
    "Blocked",
    "BlockedError",
    "Blocker",
    "CanaryDeleteBroken",
    "CanaryHealthy",
    "Change",
    "Check",
    "Checkup",
    "Deferred",
    "Done",
    "Draft",
    "EcsStable",
    "EcsSurvey",
    "EcsUnchanged",
    "EcspressoDeploy",
    "EcspressoDiff",
    "EcspressoInit",
    "EcspressoVerify",
    "Event",
    "FileChange",
    "Finding",
    "HelmRetire",
    "HelmSurvey",
    "HelmUnchanged",
    "HistoryEntry",
    "IamAllows",
    "IamSettle",
    "InputInfo",
    "Interrupted",
    "LockedError",
    "MigratorError",
    "Needed",
    "Observation",
    "Ownership",
    "Pause",
    "PausedError",
    "Playbook",
    "PlaybookError",
    "Posted",
    "PulumiConfig",
    "PulumiOutputs",
    "PulumiPreview",
    "PulumiRefresh",
    "PulumiRelease",
    "PulumiRetain",
    "PulumiUp",
    "Reach",
    "Report",
    "Run",
    "RunCommand",
    "RunStatus",
    "RunbookEntry",
    "SecurityGroupAwaitProgram",
    "SecurityGroupClose",
    "SecurityGroupDelete",
    "SecurityGroupSurvey",
    "SecurityGroupUnused",
    "SecurityGroupVerify",
    "SecurityGroupWaitUnused",
    "SecurityGroupWrite",
    "Step",
    "StepFailed",
    "StepInfo",
    "StepReport",
    "TerraformApply",
    "TerraformClean",
    "TerraformForget",
    "TerraformIgnoreChanges",
    "TerraformImport",
    "TerraformMove",
    "TerraformOutputs",
    "TerraformSet",
    "Unchecked",
    "Use",
    "WaitFor",
    "WaitUntil",
    "audit",
    "comment",
    "doctor",
    "new",
    "plan",
    "prepare",
    "rollback",
    "run",
    "schema",
    "skip",
    "status",
    "steps",
    "tidy",
    "unlock",
    "validate",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names.split():
                return getattr(importlib.import_module(f"migrator.{module}"), name)
        raise AttributeError(f"module 'migrator' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
