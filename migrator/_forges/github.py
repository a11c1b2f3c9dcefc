"""The comments of GitHub's pull requests, on github.com or an Enterprise Server."""

import http.client
import itertools
import json
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from email.message import Message
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlencode

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from migrator._errors import BlockedError, StepFailed

LONGEST_COMMENT = 65_536
LONGEST_SUMMARY = 1024 * 1024
# The primary limit starts anew each hour.
_LONGEST_WAIT = 3900
_AGAIN = "Run the same command again later."


class Refused(BlockedError):
    """GitHub understood, and said no."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"GitHub answered {status}: {message}", "Check GITHUB_API_URL and GITHUB_REPOSITORY.")
        self.status = status


class _Unanswered(StepFailed):
    """The call may have been carried out, or not."""


@dataclass
class GitHub:
    api: str
    graphql: str
    repository: str
    token: str
    progress: Callable[[str], None]
    _waited: float = 0

    def pull_request_of(self, commit: str) -> dict[str, Any] | None:
        """The one that was merged as this commit, or else an open one that has it."""
        pulls = self._with_retries(lambda: list(self._pages(f"commits/{commit}/pulls")))
        pulls = [each for each in pulls if each.get("merged_at") or each.get("state") == "open"]
        return max(pulls, key=lambda each: each.get("merge_commit_sha") == commit, default=None)

    def run_with_artifact(self, name: str, commit: str, until: str) -> int | None:
        """The newest workflow run of that commit that had an artifact of this name by then."""
        listed = self._with_retries(lambda: list(self._pages("actions/artifacts", "artifacts", name=name)))
        runs = [each["workflow_run"] for each in listed if not each["expired"] and each["created_at"] <= until]
        return max((int(each["id"]) for each in runs if each["head_sha"] == commit), default=None)

    def put_comment(self, number: int, marker: str, body: str) -> tuple[bool, str]:
        """Returns whether it is new, and its address."""
        # As a whole, so that a comment whose creation went unanswered is found and not made again.
        found: tuple[bool, str] = self._with_retries(lambda: self._put_comment(number, marker, body))
        return found

    def _put_comment(self, number: int, marker: str, body: str) -> tuple[bool, str]:
        marked = [each for each in self._pages(f"issues/{number}/comments") if (each["body"] or "").startswith(marker)]
        logins = self._own_logins() if marked else ()
        ours = [each["id"] for each in marked if (each.get("user") or {}).get("login") in logins]
        method, path = ("PATCH", f"issues/comments/{ours[0]}") if ours else ("POST", f"issues/{number}/comments")
        written, _ = self._call(method, self._url(path), {"body": body})
        # Two jobs that post at the same moment each make one.
        for stale in ours[1:]:
            self._call("DELETE", self._url(f"issues/comments/{stale}"))
        return not ours, str(written.get("html_url", ""))

    def _own_logins(self) -> tuple[str, ...]:
        try:
            return (self._call("GET", f"{self.api}/user")[0]["login"],)
        except Refused as refusal:
            if refusal.status == 401:
                raise
        # An app's token, such as a workflow's, has no user. The two APIs may differ in the suffix of its name.
        answer, _ = self._call("POST", self.graphql, {"query": "query { viewer { login } }"})
        if not (login := ((answer.get("data") or {}).get("viewer") or {}).get("login")):
            raise StepFailed("GitHub did not say whose token this is", _AGAIN)
        return (login.removesuffix("[bot]") + "[bot]",)

    def _url(self, path: str) -> str:
        return f"{self.api}/repos/{self.repository}/{path}"

    def _pages(self, path: str, key: str = "", **query: str) -> Iterator[dict[str, Any]]:
        for page in itertools.count(1):
            answer, headers = self._call(
                "GET", self._url(f"{path}?{urlencode(query | {'per_page': 100, 'page': page})}")
            )
            items = answer.get(key) if isinstance(answer, dict) else answer
            if not isinstance(items, list):
                raise self._not_the_api()
            yield from items
            if 'rel="next"' not in headers.get("Link", ""):
                return

    def _with_retries(self, call: Callable[[], Any]) -> Any:
        again = retry_if_exception_type(_Unanswered)
        return Retrying(time.sleep, stop_after_attempt(4), wait_exponential(), again, reraise=True)(call)

    def _call(self, method: str, url: str, content: Any = None) -> tuple[Any, Message]:
        def delay(state: RetryCallState) -> float:
            assert state.outcome
            status, answer, headers = state.outcome.result()
            return _seconds_to_wait(status, answer, headers, state.attempt_number - 1)

        retrying = Retrying(self._wait_for_rate_limit, wait=delay, retry=lambda state: delay(state) > 0)
        status, answer, headers = retrying(self._send, method, url, content)
        message = str(answer.get("message", ""))[:200] if isinstance(answer, dict) else ""
        if status >= 500:
            raise _Unanswered(f"GitHub answered {status}", _AGAIN)
        if status >= 300:
            raise Refused(status, message.replace(self.token, "(secret)") or http.client.responses.get(status, ""))
        if answer is None and method != "DELETE":
            raise self._not_the_api()
        return answer, headers

    def _wait_for_rate_limit(self, seconds: float) -> None:
        self._waited += seconds
        if self._waited > _LONGEST_WAIT:
            raise StepFailed("GitHub's rate limit lasts for over an hour", _AGAIN)
        self.progress(f"waiting {seconds:.0f} s for GitHub's rate limit")
        time.sleep(seconds)

    def _send(self, method: str, url: str, content: Any) -> tuple[int, Any, Message]:
        headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
        data = None if content is None else json.dumps(content).encode()
        request = urllib.request.Request(url, data, headers | {"User-Agent": "migrator"}, method=method)
        request.add_header("Authorization", f"Bearer {self.token}")
        try:
            try:
                response = urllib.request.build_opener(_NoRedirects).open(request, timeout=60)
            except urllib.error.HTTPError as error:
                response = error
            with response:
                raw = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise _Unanswered(f"cannot reach {self.api}: {getattr(error, 'reason', error)}", _AGAIN) from None
        try:
            return response.status, json.loads(raw), response.headers
        except ValueError:
            return response.status, None, response.headers

    def _not_the_api(self) -> BlockedError:
        remedy = "For an Enterprise Server, GITHUB_API_URL ends in /api/v3."
        return BlockedError(f"{self.api} does not answer as GitHub's API does", remedy)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """One would take the token to another host, and turn a write into a read."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def _seconds_to_wait(status: int, answer: Any, headers: Message, attempt: int) -> float:
    """Zero where this is no rate limit. GraphQL reports one with the status 200."""
    if status not in (403, 429) and not (isinstance(answer, dict) and answer.get("errors") and status == 200):
        return 0
    if (after := headers.get("Retry-After", "")).isdigit():
        return max(1, int(after))
    if headers.get("X-RateLimit-Remaining") == "0" and (reset := headers.get("X-RateLimit-Reset", "")).isdigit():
        now = parsedate_to_datetime(headers["Date"]).timestamp() if headers["Date"] else time.time()
        return max(0, int(reset) - now) + 1
    return 60.0 * 2**attempt if status == 429 or "rate limit" in str(answer).lower() else 0
