"""Whether a plan that was made by a preflight says what the run's own would."""

from collections.abc import Callable

from migrator._owners.terraform.cli import Plan
from migrator._owners.terraform.plan import PlannedChange
from migrator._owners.terraform.root import Root
from migrator.sdk import BlockedError


def copy_plans_alike(root: Root) -> bool:
    """Code that reads its own absolute path, or a file that was not copied, plans otherwise in a copy."""
    real = root.real
    if not (real and root.plans_in_a_copy) or root.setup.is_hcp:
        return True

    in_copy = _outcome(lambda: real.supposing(real.state()).plan())
    return in_copy == [] or in_copy == _outcome(lambda: real.plan(lock=False))


def _outcome(plan: Callable[[], Plan]) -> list[PlannedChange] | None:
    try:
        return plan().changes
    except BlockedError:
        return None
