"""What an edit step has done to the code in memory, and what it wants of the state."""

from dataclasses import dataclass, field
from typing import Any

from migrator._owners.terraform.inputs import Expected
from migrator.sdk import Change, Reach, StateWriter


@dataclass
class EditResult:
    changes: list[Change] = field(default_factory=list)
    # Changes that the next plan must hold, and changes that it may hold.
    awaited: list[Expected] = field(default_factory=list)
    allowed: list[Expected] = field(default_factory=list)
    # What undoes the allowed changes. That of the awaited ones is worked out.
    inverse: list[Expected] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    # For each block whose references were changed, the arguments that were.
    rewired: dict[str, list[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    # Whether the code now holds a value that is right for this state alone.
    holds_ids: bool = False
    # The warnings that say where.
    copied_values: list[str] = field(default_factory=list)
    # The addresses of the blocks that `add_resource` has written.
    added: list[str] = field(default_factory=list)
    splits: int = 0
    # What no plan can do to the state. These are made before the plan.
    state_edits: list[StateWriter] = field(default_factory=list)

    def did(self, action: str, target: str, because: str = "") -> None:
        self.changes.append(Change(action, target, Reach.FILES, because, parts=(because,)))
