"""What the steps of `action.yml` run. Inputs come in variables, so that no shell reads them."""

import os
import re
import shutil
import sys
import uuid
from pathlib import Path

import migrator
from migrator._api.comment import connect
from migrator._cli import main
from migrator._cli.display import show_status
from migrator._errors import BlockedError, MigratorError, PausedError, PlaybookError
from migrator._report.json import read_report, to_matrix

_COMMANDS = ("plan", "run", "status")


def find_review() -> None:
    github = connect(lambda message: print(message, file=sys.stderr))
    pull, artifact = github.pull_request_of(os.environ["GITHUB_SHA"]), _artifact("plan")
    if not (pull and pull.get("merged_at")):
        raise BlockedError("this commit was not merged by a pull request, so no dry run was reviewed", "Open one.")
    if not (run := github.run_with_artifact(artifact, pull["head"]["sha"], pull["merged_at"])):
        raise BlockedError(
            f"the last commit of pull request {pull['number']} has no dry run of this playbook and environment",
            f"The artifact {artifact} is missing, expired, or newer than the merge. Open another pull request.",
        )
    _output({"run-id": str(run), "artifact": artifact})


def migrate() -> None:
    command = _input("command")
    if command not in _COMMANDS:
        raise PlaybookError(f"the action has no command {command}", f"Give one of {', '.join(_COMMANDS)}.")
    # A tool's output must not be read as an order to the runner.
    token = uuid.uuid4().hex
    print(f"::stop-commands::{token}", flush=True)
    try:
        code = _status() if command == "status" else _walk(command)
    finally:
        print(f"::{token}::", flush=True)
    if code == PausedError.exit_code:
        print("::notice::The run has paused. Its report says what it waits for.")
    sys.exit(0 if code == PausedError.exit_code else code)


def _status() -> int:
    patterns = [line.strip() for line in _input("playbook").splitlines() if line.strip()]
    paths = sorted({str(path) for pattern in patterns for path in Path().glob(pattern)})
    runs = migrator.status(paths, environment=_input("environment") or None, store=_input("store") or None)
    if (environment := _input("environment")) and (left_out := sorted(set(paths) - {run.path for run in runs})):
        print(f"Left out, for lack of the environment {environment}: {', '.join(left_out)}", file=sys.stderr)
    unfinished = [run for run in runs if run.ready or run.waiting_for]
    _output({"ready": to_matrix([run for run in runs if run.ready]), "unfinished": to_matrix(unfinished)})
    show_status(runs, as_json=False)
    return 0


def _walk(command: str) -> int:
    # Only a pull request's own dry run has the name that a run looks for.
    is_unseen = command == "plan" and not os.environ.get("GITHUB_EVENT_NAME", "").startswith("pull_request")
    folder = Path(os.environ["RUNNER_TEMP"]) / _artifact("check" if is_unseen else command)
    shutil.rmtree(folder, ignore_errors=True)
    report, reviewed = folder / "report.json", _input("reviewed")
    if reviewed == "pull-request":
        reviewed = str(Path(os.environ["RUNNER_TEMP"]) / "migrator-reviewed" / report.name) if command == "run" else ""
    options = [("--env", _input("environment")), ("--store", _input("store")), ("--reviewed", reviewed)]
    options += [("--set", line) for line in _input("set").splitlines()]
    options += [("--report", str(report)), ("--report", str(report.with_suffix(".md")))]
    flags = [f"{name}={value}" for name, value in options if value.strip()] + (["--yes"] if command == "run" else [])
    sys.argv, code = ["migrate", command, *flags, "--", _input("playbook")], 0
    try:
        main()
    except SystemExit as end:
        code = int(end.code or 0)
    _output({"exit-code": str(code)})
    if report.exists():
        result = read_report(report)
        if result.patch:
            shutil.copy(result.patch, folder)
        _output({"status": result.status, "report": str(report), "folder": str(folder), "artifact": folder.name})
    return code


def _artifact(command: str) -> str:
    return re.sub(r"[^\w.-]+", "-", f"migrate-{command}-{_input('playbook')}-{_input('environment')}").rstrip("-")


def _input(name: str) -> str:
    return os.environ.get(f"MIGRATE_{name.upper()}", "")


def _output(values: dict[str, str]) -> None:
    with Path(os.environ["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as file:
        file.writelines(f"{name}={value}\n" for name, value in values.items())


if __name__ == "__main__":
    try:
        {"find-review": find_review, "migrate": migrate}[sys.argv[1]]()
    except MigratorError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
