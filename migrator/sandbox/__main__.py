"""`migrate demo`: builds a shipped playbook's example on the sandbox, shows its conflict, and hands it over."""

import itertools
import sys
from pathlib import Path

from migrator._errors import INTERRUPTED, MigratorError, PlaybookError
from migrator._words import did_you_mean
from migrator.sandbox._demo import DEMOS, heading
from migrator.sandbox._sandbox import Sandbox


def run_demos(name: str, chosen_folder: str) -> None:
    """Without a name, all of them; each then has a folder of its own inside the chosen one."""
    if name and name not in DEMOS:
        raise PlaybookError(f"there is no demo called {name}", did_you_mean(name, DEMOS, "demos"))
    top = _folder(chosen_folder)
    paths: dict[Path, str] = {}
    heading("Starting a mock AWS. The first time, this downloads Terraform, its AWS provider and Pulumi")
    with Sandbox() as sandbox:
        for each in [name] if name else DEMOS:
            folder = top if name else top / each
            sandbox.reset()
            made = {"reports": "Reports"} | DEMOS[each](sandbox, folder)
            paths |= {folder / path: what for path, what in made.items()}
    heading("Where to look")
    for path, what in paths.items():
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
        run_demos(name, folder)
    except MigratorError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


if __name__ == "__main__":
    main()
