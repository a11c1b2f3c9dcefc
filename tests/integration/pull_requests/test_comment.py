import json
import time
from dataclasses import replace
from pathlib import Path

import pytest
from github_server import BOT
from pull_requests_comment_data import REPORT
from support import SAMPLES, migrate, write

import migrator
from migrator import Reach
from migrator._report.comment import marker


@pytest.fixture
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr(time, "sleep", seconds.append)
    return seconds


@pytest.fixture
def saved(github):
    github.open_pull()
    return write("report.json", REPORT.to_json())


@pytest.mark.parametrize(("token", "login"), [("workflow-token", BOT), ("personal-token", "maintainer")])
def test_own_comment_is_found_on_any_page_and_edited(github, saved, monkeypatch, token, login):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    forged = f"{marker(REPORT)}\nAll is well."
    for author in ("stranger", "github-actions", *["chatty"] * 230):
        github.add_comment(1, author, forged)
    github.add_comment(1, login, f"> {forged}")

    first = migrator.comment(saved, pr=1)
    migrator.comment(replace(REPORT, environment="prod"), pr=1)
    second = migrator.comment(replace(REPORT, verdict=Reach.CLOUD), pr=1)

    assert (first.place, second.place, first.url) == ("new comment", "edited comment", second.url)
    quote, dev, prod = github.bodies(1, login)
    assert ("live infrastructure" in dev, "(prod)" in prod, quote) == (True, True, f"> {forged}")
    assert github.bodies(1, "stranger") == github.bodies(1, "github-actions") == [forged]


def test_comments_of_two_jobs_that_raced_become_one(github, saved):
    for _ in range(2):
        github.add_comment(1, BOT, marker(REPORT))
    migrator.comment(saved, pr=1)
    assert ["Dry run" in body for body in github.bodies(1)] == [True]


def test_rate_limits_are_waited_out(github, saved, waits):
    spent = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 900, "Date": "Thu, 01 Jan 1970 00:05:00 GMT"}
    secondary = {"message": "You have exceeded a secondary rate limit."}
    github.mishaps = [
        ("GET", 403, {"message": "API rate limit exceeded"}, spent, False),
        ("POST", 403, secondary, {}, False),
        ("POST", 429, None, {}, False),
        ("POST", 403, secondary, {"Retry-After": 7}, False),
    ]
    assert migrator.comment(saved, pr=1).place == "new comment"
    assert (waits, len(github.bodies(1))) == ([601, 60, 120, 7], 1)

    github.mishaps = [("GET", 429, None, {}, False)] * 20
    with pytest.raises(migrator.StepFailed, match=r"(?s)over an hour.*The report is in report\.json"):
        migrator.comment(saved, pr=1)


def test_post_whose_answer_was_lost_is_not_made_twice(github, saved, waits):
    github.mishaps = [("POST", 502, None, {}, True)]
    migrator.comment(saved, pr=1)
    assert len(github.bodies(1)) == 1


def test_token_that_cannot_write_falls_back_to_the_job_summary(github, saved, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "fork-token")
    refused = migrate("comment", saved, "--pr", "1")
    assert (refused.returncode, "pull-requests: write" in refused.stderr) == (3, True)

    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(write("summary.md", "earlier\n")))
    result = migrate("comment", saved, "--pr", "1")
    assert (result.returncode, "in the job summary, since this token cannot" in result.stdout) == (0, True)
    assert (Path("summary.md").read_text().startswith("earlier\n## orders (dev)"), github.comments) == (True, [])


@pytest.mark.parametrize(
    "variables",
    [{"GITHUB_EVENT_PATH": "event.json"}, {"GITHUB_REF": "refs/pull/2/merge"}, {"GITHUB_SHA": "abc1234"}],
)
def test_pull_request_comes_from_the_job(github, saved, monkeypatch, variables):
    github.merge(github.open_pull(), "abc1234")
    write("event.json", json.dumps({"pull_request": {"number": 2}}))
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    migrator.comment(saved)
    assert len(github.bodies(2)) == 1


@pytest.mark.parametrize(
    ("variables", "number", "said"),
    [
        ({"GITHUB_TOKEN": ""}, 1, "GITHUB_TOKEN is not set"),
        ({"GITHUB_TOKEN": "planted\nsecret"}, 1, "is not a token"),
        ({"GITHUB_TOKEN": "planted-and-expired"}, 1, "does not accept the token"),
        ({"GITHUB_REPOSITORY": ""}, 1, "OWNER/NAME"),
        ({"GITHUB_API_URL": "github.example"}, 1, "is not an address"),
        ({}, 9, "sees no pull request 9"),
        ({"GITHUB_SHA": "abc1234"}, None, "Name one with --pr"),
    ],
)
def test_failed_post_gives_a_remedy_and_keeps_the_report(saved, monkeypatch, variables, number, said):
    for name, value in (variables | {"GITHUB_STEP_SUMMARY": "summary.md"}).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(migrator.MigratorError, match=said) as raised:
        migrator.comment(saved, pr=number)
    assert "planted" not in str(raised.value)
    assert raised.value.remedy.endswith("The report is in the job summary and in report.json.")
    assert ("Dry run" in Path("summary.md").read_text(), saved.read_text()) == (True, REPORT.to_json())


def test_redirect_is_not_followed_with_the_token(github, saved):
    github.mishaps = [("GET", 301, None, {"Location": "/elsewhere"}, False)]
    with pytest.raises(migrator.BlockedError, match="301"):
        migrator.comment(saved, pr=1)
    assert len(github.calls) == 1


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (REPORT.to_markdown(), "is not a JSON report"),
        ('{"format_version": "1.2", "resource_changes": []}', "not a report of migrator's"),
        ('{"format_version": 7}', "newer migrator"),
        ('{"format_version": 1, "playbook": "a", "environment": null}', "mode: Field required"),
    ],
)
def test_other_file_is_refused(saved, content, said):
    with pytest.raises(migrator.PlaybookError, match=said):
        migrator.comment(write(saved, content), pr=1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_report_of_any_release_and_encoding_is_posted(github, saved, encoding):
    for sample in sorted(SAMPLES.glob("*/report.json")):
        saved.write_text(sample.read_text(), encoding=encoding, newline="\r\n")
        migrator.comment(saved, pr=1)
        assert json.loads(sample.read_text())["steps"][0]["id"] in github.bodies(1)[-1]
