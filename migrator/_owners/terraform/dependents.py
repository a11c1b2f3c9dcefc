"""What edits call for in a state that is not this stage's to make: those of other playbooks, and of later stages."""

from contextlib import suppress

from migrator._owners.terraform.inputs import Expected
from migrator._owners.terraform.root import Root
from migrator._owners.terraform.steps.base import expectations
from migrator._system.git import Repository
from migrator.sdk import BlockedError, Run, facts_in


def expected_elsewhere(run: Run, root: Root) -> list[Expected]:
    return [*_of_later_stages(run, root), *_of_other_playbooks(run, root)]


def _of_later_stages(run: Run, root: Root) -> list[Expected]:
    """An environment that is further on has put these into the code."""
    found = []
    for step_id in run.later_records():
        recorded = run.manifest.recall_by_environment(step_id)
        further = [facts for name, facts in recorded.items() if name != run.manifest.environment]
        here = [facts for facts in further if facts.get("state", {}).get("root") == root.path]
        found += [e.model_copy(update={"source": None}) if e.action == "import" else e for e in expectations(here)]
    return found


def _of_other_playbooks(run: Run, root: Root) -> list[Expected]:
    paths = set(run.folder.glob(f"*{run.manifest.SUFFIX}"))
    with suppress(BlockedError):
        repository = Repository.around(run.processes, run.folder)
        paths.update(repository.files_ending_in(run.manifest.SUFFIX) if repository else ())
    lineage = root.state().lineage
    declared = [each.facts for each in facts_in(paths - {run.manifest.path})]
    return expectations([each for each in declared if lineage and each.get("state", {}).get("lineage") == lineage])
