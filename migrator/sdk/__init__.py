"""What steps, owners and plug-ins are written with. The built-in steps use nothing else of the engine."""

from migrator._engine.backups import Backups
from migrator._engine.files import Copy, Files
from migrator._engine.inputs import Duration, Model, OneOrMany, Patterns, Text
from migrator._engine.loaded_playbook import ListedStep, LoadedPlaybook
from migrator._engine.manifest import EditRecord, ManifestFacts, facts_in
from migrator._engine.observations import Blocked, Deferred, Done, Edits, FileEdit, Needed, Observation, Unchecked
from migrator._engine.records import BarrierReached, FileUndo, StepState, UndoRecord
from migrator._engine.rollback.steps import RevertFiles
from migrator._engine.run import Run
from migrator._engine.step import Boundary, Check, EditStep, RollbackPlan, RollbackStep, StateWriter, Step
from migrator._errors import BlockedError, Blockers, PausedError, StepFailed
from migrator._fault_points import fault_point
from migrator._playbook.python import Use
from migrator._report.model import Change, Ownership, Reach
from migrator._resources.types import ResourceType
from migrator.sdk._aws import AwsStep
from migrator.sdk._owner import Claim, Owner, Resource, handover, load_owner

__all__ = [
    "AwsStep",
    "Backups",
    "BarrierReached",
    "Blocked",
    "BlockedError",
    "Blockers",
    "Boundary",
    "Change",
    "Check",
    "Claim",
    "Copy",
    "Deferred",
    "Done",
    "Duration",
    "EditRecord",
    "EditStep",
    "Edits",
    "FileEdit",
    "FileUndo",
    "Files",
    "ListedStep",
    "LoadedPlaybook",
    "ManifestFacts",
    "Model",
    "Needed",
    "Observation",
    "OneOrMany",
    "Owner",
    "Ownership",
    "Patterns",
    "PausedError",
    "Reach",
    "Resource",
    "ResourceType",
    "RevertFiles",
    "RollbackPlan",
    "RollbackStep",
    "Run",
    "StateWriter",
    "Step",
    "StepFailed",
    "StepState",
    "Text",
    "Unchecked",
    "UndoRecord",
    "Use",
    "facts_in",
    "fault_point",
    "handover",
    "load_owner",
]
