"""Passing a tool's outputs on as a step's."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from migrator._words import count, did_you_mean, listing
from migrator.sdk import Blocked, Done


def chosen_outputs(
    label: str, names: Sequence[str], values: Mapping[str, Any], sensitive: Collection[str]
) -> Done | Blocked:
    for name in names:
        if name in sensitive:
            return Blocked(f"the output {name} is sensitive", "Let a `run` step's own command read it.")
        if name not in values:
            return Blocked(f"{label} has no output {name}", did_you_mean(name, values, "outputs"))
    chosen = {name: values[name] for name in names or values}
    notes = [f"left out as sensitive: {listing(sorted(sensitive))}"] if sensitive and not names else []
    return Done(f"read {count(len(chosen), 'output')}", outputs=chosen, notes=notes)
