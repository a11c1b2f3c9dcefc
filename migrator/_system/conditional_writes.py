"""Finds out whether an S3 server honours `If-Match` and `If-None-Match`. Some ignore them, and write all the same.

The check uses an object of its own. That has a fixed name, so the next check clears what a killed one left.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from migrator._errors import BlockedError, MigratorError
from migrator._fault_points import fault_point
from migrator._system.aws import error_code, plain_errors

SUFFIX = ".migrator-check"
# Well-formed, and that of no object.
WRONG_ETAG = f'"{"0" * 32}"'
_CONTENT = b"migrate checks conditional writes with this object. It can be deleted.\n"
_REFUSED = "PreconditionFailed"
_UNKNOWN_HEADER = ("NotImplemented", "InvalidArgument", "InvalidRequest")
RACES = ("ConditionalRequestConflict", "OperationAborted")
# Another run's check may replace or delete the object between two of our calls, so one wrong answer proves nothing.
_MOST_ROUNDS = 10


def condition(version: str | None) -> dict[str, str]:
    """That the object still has this ETag, or still does not exist."""
    return {"IfMatch": version} if version else {"IfNoneMatch": "*"}


@dataclass(frozen=True)
class WriteCheck:
    client: Any
    bucket: str
    key: str
    # What the real writes are sent with, since a bucket's policy may ask for it.
    options: Mapping[str, str]

    def require_access(self) -> None:
        with self._cleared_up():
            self._put()

    def require_conditions(self, remedy: str) -> None:
        faults = None
        with self._cleared_up():
            for _ in range(_MOST_ROUNDS):
                found = list(self._faults())
                faults = found if faults is None else [each for each in faults if each in found]
                if not faults:
                    return
        raise self._refusal(remedy, faults or ())

    def require_refusals(self, content: bytes, remedy: str) -> None:
        """On an object that must stay as it is. A write that is wrongly accepted gives it the content that it has."""
        with plain_errors():
            if faults := list(self._wrongly_accepted(content)):
                raise self._refusal(remedy, faults)

    def _refusal(self, remedy: str, faults: Sequence[str]) -> BlockedError:
        return BlockedError(
            f"the server of s3://{self.bucket} does not honour conditional writes, so one writer could overwrite "
            "another's data",
            remedy,
            details=faults,
        )

    def _faults(self) -> Iterator[str]:
        etag, _ = self._put()
        fault_point("write check begun")
        if not (etag and self._put(IfMatch=etag)[0]):
            yield "`If-Match`: a write with the right ETag is not accepted"
        yield from self._wrongly_accepted(_CONTENT)

    def _wrongly_accepted(self, content: bytes) -> Iterator[str]:
        if self._put(content, IfMatch=WRONG_ETAG)[1] != _REFUSED:
            yield "`If-Match`: a write with a wrong ETag is not refused with 412"
        if self._put(content, IfNoneMatch="*")[1] != _REFUSED:
            yield "`If-None-Match`: a write over an existing object is not refused with 412"

    def _put(self, content: bytes = _CONTENT, /, **condition: str) -> tuple[str, str]:
        """The new ETag, or else the code of the refusal."""
        try:
            written = self.client.put_object(
                Bucket=self.bucket, Key=self.key, Body=content, **condition, **self.options
            )
        except self.client.exceptions.ClientError as error:
            if error_code(error) not in (*RACES, "NoSuchKey", *((_REFUSED, *_UNKNOWN_HEADER) if condition else ())):
                raise
            return "", error_code(error)
        return written.get("ETag", ""), ""

    @contextmanager
    def _cleared_up(self) -> Iterator[None]:
        try:
            with plain_errors():
                yield
        except BlockedError as error:
            error.remedy += f" Writes are first tried on s3://{self.bucket}/{self.key}."
            raise
        finally:
            # The credentials need not be allowed to delete.
            with suppress(MigratorError), plain_errors():
                self.client.delete_object(Bucket=self.bucket, Key=self.key)
