"""What edits call for in a state that is not this stage's to make: those of other playbooks, and of later stages."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from migrator._engine.context import Run
from migrator._engine.documents import parse_document
from migrator._engine.manifest import SUFFIX, Manifest
from migrator._errors import BlockedError
from migrator._owners.terraform.inputs import Expected
from migrator._owners.terraform.root import Root
from migrator._owners.terraform.steps.base import expectations
from migrator._steps.commands import processes
from migrator._system.git import Repository


def expected_elsewhere(run: Run, root: Root) -> list[Expected]:
    return [*_of_later_stages(run, root), *_of_other_playbooks(run, root)]


def _of_later_stages(run: Run, root: Root) -> list[Expected]:
    """An environment that is further on has put these into the code."""
    context, found = run._context, []
    for step_id in context.journal.after(context.step_id):
        recorded = context.editor.recall_by_environment(step_id)
        further = [facts for name, facts in recorded.items() if name != context.editor.environment]
        here = [facts for facts in further if facts.get("state", {}).get("root") == root.path]
        found += [e.model_copy(update={"source": None}) if e.action == "import" else e for e in expectations(here)]
    return found


def _of_other_playbooks(run: Run, root: Root) -> list[Expected]:
    paths = set(run.folder.glob(f"*{SUFFIX}"))
    with suppress(BlockedError):
        repository = Repository.around(processes(run), run.folder)
        paths.update(repository.files_ending_in(SUFFIX) if repository else ())
    lineage = root.state().lineage
    declared = [each.facts for each in facts_in(paths - {run._context.editor.manifest_path})]
    return expectations([each for each in declared if lineage and each.get("state", {}).get("lineage") == lineage])


@dataclass(frozen=True)
class Noted:
    """What one step has noted in a manifest."""

    playbook: str
    folder: Path
    facts: dict[str, Any]


def facts_in(paths: Iterable[Path]) -> Iterator[Noted]:
    for path in sorted(paths):
        # Other tools name files so too.
        with suppress(BlockedError, OSError, ValueError):
            manifest = parse_document(Manifest, path.read_bytes(), path, "")
            for steps in manifest.environments.values():
                yield from (Noted(manifest.playbook, path.parent, facts) for facts in steps.values())
