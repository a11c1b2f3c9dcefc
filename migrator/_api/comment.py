"""The `comment` command, which finds its pull request in the CI's own variables."""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import compress
from pathlib import Path

from migrator._errors import BlockedError, MigratorError, PlaybookError
from migrator._forges.github import LONGEST_COMMENT, LONGEST_SUMMARY, GitHub, Refused
from migrator._report.comment import comment_body, fitted, marker
from migrator._report.json import read_report_or_audit
from migrator._report.model import Event, Posted
from migrator._report.results import Audit, Report

_ALLOW_IT = "Give the job `permissions: pull-requests: write`. The token of a fork's pull request never has that."


def comment(
    report: Report | Audit | str | os.PathLike[str],
    *,
    pr: int | None = None,
    on_event: Callable[[Event], None] | None = None,
) -> Posted:
    """Put a report on a pull request, as one comment for each playbook and environment that is kept up to date."""
    read = report if isinstance(report, Report | Audit) else read_report_or_audit(Path(report))

    def progress(message: str) -> None:
        if on_event:
            mode, name = (read.mode, read.playbook) if isinstance(read, Report) else ("plan", "audit")
            on_event(Event(mode, "", name, "running", message))

    try:
        return _post(connect(progress), read, pr)
    except MigratorError as error:
        is_in_summary = _add_to_summary(read)
        if is_in_summary and isinstance(error, _CannotWrite):
            return Posted("job summary", reason=f"{error.message}. {error.remedy}")
        if places := [*compress(["the job summary", str(report)], [is_in_summary, read is not report])]:
            error.remedy += f" The report is in {' and in '.join(places)}."
        raise


class _CannotWrite(BlockedError):
    pass


def _post(github: GitHub, report: Report | Audit, number: int | None) -> Posted:
    try:
        number = _pull_request(github) if number is None else number
        is_new, url = github.put_comment(number, marker(report), comment_body(report, LONGEST_COMMENT))
    except Refused as refusal:
        if refusal.status == 403:
            raise _CannotWrite(f"this token cannot comment ({refusal.message})", _ALLOW_IT) from None
        if refusal.status == 401:
            raise BlockedError("GitHub does not accept the token", "Set GITHUB_TOKEN to a valid one.") from None
        if refusal.status in (404, 422) and (number is None or refusal.status == 404):
            raise PlaybookError(
                f"this token sees no pull request {'of this commit' if number is None else number} in "
                f"{github.repository}",
                "Check --pr and GITHUB_REPOSITORY, and that the token may read that repository.",
            ) from None
        raise
    return Posted("new comment" if is_new else "edited comment", url)


def connect(progress: Callable[[str], None]) -> GitHub:
    token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
    repository = os.environ.get("GITHUB_REPOSITORY", "")
    api = (os.environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")
    if not re.fullmatch(r"[!-~]+", token):
        raise PlaybookError(
            f"GITHUB_TOKEN is not {'a token' if token else 'set'}",
            "In a workflow, give the step `env: {GITHUB_TOKEN: '${{ github.token }}'}`.",
        )
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", repository, re.ASCII):
        raise PlaybookError("GITHUB_REPOSITORY does not name a repository", "Set it to OWNER/NAME.")
    if not re.fullmatch(r"https?://[\w.:-]+(?:/[\w./-]*)?", api, re.ASCII):
        raise PlaybookError("GITHUB_API_URL is not an address", "For an Enterprise Server: https://HOST/api/v3.")
    graphql = os.environ.get("GITHUB_GRAPHQL_URL") or f"{api.removesuffix('/v3')}/graphql"
    return GitHub(api, graphql, repository, token, progress)


def _pull_request(github: GitHub) -> int:
    with suppress(OSError, ValueError, LookupError, TypeError):
        event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        return int(event["issue" if "pull_request" in event.get("issue", {}) else "pull_request"]["number"])
    if found := re.match(r"refs/pull/(\d+)/", os.environ.get("GITHUB_REF", "")):
        return int(found[1])
    commit = os.environ.get("GITHUB_SHA", "")
    if re.fullmatch(r"[0-9a-f]{7,64}", commit) and (pull := github.pull_request_of(commit)):
        return int(pull["number"])
    raise PlaybookError("neither this job's event nor its commit has a pull request", "Name one with --pr.")


def _add_to_summary(report: Report | Audit) -> bool:
    if not (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        return False
    try:
        with Path(name).open("ab") as summary:
            summary.write(fitted(report, LONGEST_SUMMARY - summary.tell() - 2).encode() + b"\n\n")
    except OSError:
        return False
    return True
