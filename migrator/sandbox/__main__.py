"""`migrate demo`: builds a shipped playbook's example on the sandbox, shows its conflict, and hands it over."""

import itertools
import sys
from pathlib import Path

from migrator._errors import INTERRUPTED, MigratorError, PlaybookError
from migrator._words import did_you_mean
from migrator.sandbox import _ecs_story, _group_story, _helm_story, _state_story
from migrator.sandbox._sandbox import Sandbox
from migrator.sandbox._telling import heading

_STORIES = {
    "ecs-to-ecspresso": _ecs_story.tell,
    "security-group-to-terraform": _group_story.tell,
    "move-state": _state_story.tell,
    "helm-to-argocd": _helm_story.tell,
}


def tell(name: str, chosen_folder: str) -> None:
    """Without a name, every story; each then has a folder of its own inside the demo's."""
    if name and name not in _STORIES:
        raise PlaybookError(f"there is no demo called {name}", did_you_mean(name, _STORIES, "demos"))
    top = _folder(chosen_folder)
    sights: dict[Path, str] = {}
    heading("Starting a mock AWS. The first time, this downloads Terraform, its AWS provider and Pulumi")
    with Sandbox() as sandbox:
        for each in [name] if name else _STORIES:
            folder = top if name else top / each
            sandbox.reset()
            sights |= {folder / path: what for path, what in _STORIES[each](sandbox, folder).items()}
    heading("Where to look")
    for path, what in sights.items():
        print(f"{what + ':':<28}{path}")


def _folder(chosen: str) -> Path:
    if not chosen:
        names = itertools.chain(["migrator-demo"], (f"migrator-demo-{number}" for number in itertools.count(2)))
        return next(Path(name) for name in names if not Path(name).exists())
    folder = Path(chosen)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise PlaybookError(f"{folder} is not an empty folder", "Give the demo a new one.")
    return folder


def main() -> None:
    name, folder = [*sys.argv[1:], "", ""][:2]
    try:
        tell(name, folder)
    except MigratorError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


if __name__ == "__main__":
    main()
