"""Objects under one prefix of a bucket, written encrypted and conditionally."""

from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cached_property
from threading import Event
from typing import Any

from migrator._errors import MigratorError, StoreGone
from migrator._system.aws import Aws, call, error_code, plain_errors
from migrator._system.conditional_writes import RACES, SUFFIX, WRONG_ETAG, WriteCheck, condition

_LOST = ("PreconditionFailed", "NoSuchKey")
# The SDK retries a call, but not the reading of its answer.
_CUT_OFF = ("ResponseStreamingError", "IncompleteReadError", "ReadTimeoutError")
_REMEDY = "The store's lock depends on them. Use a server that honours them, or a folder as the store."


class Bucket:
    def __init__(self, aws: Aws, region: str | None, name: str, prefix: str, kms_key: str | None) -> None:
        self._aws = aws
        self._region = region
        self._name = name
        self._prefix = prefix
        self._kms_key = kms_key
        self.location = f"s3://{name}/{prefix}".rstrip("/")
        self._is_proved = Event()

    def below(self, path: str) -> "Bucket":
        inner = Bucket(self._aws, self._region, self._name, f"{self._prefix}{path}/", self._kms_key)
        # It is the same server.
        inner._is_proved = self._is_proved
        return inner

    def get(self, path: str) -> tuple[bytes, str, float] | None:
        if not (found := self._call("get_object", path, ("NoSuchKey",))):
            return None
        now = parsedate_to_datetime(found["ResponseMetadata"]["HTTPHeaders"]["date"])
        return found["Body"], found["ETag"], (now - found["LastModified"]).total_seconds()

    def put(self, path: str, content: bytes) -> None:
        self._call("put_object", path, (), Body=content, **self._encryption)

    def replace(self, path: str, content: bytes, version: str | None) -> str | None:
        self._require_conditions()
        written = self._call("put_object", path, _LOST, Body=content, **condition(version), **self._encryption)
        return str(written["ETag"]) if written else None

    def _require_conditions(self) -> None:
        if not self._is_proved.is_set():
            client = self._aws.client("s3", self._region)
            WriteCheck(client, self._name, self._prefix + SUFFIX, self._encryption).require_conditions(_REMEDY)
            self._is_proved.set()

    def require_access(self) -> None:
        """Access is checked before the condition, so a server that honours it writes nothing."""
        path = "write-check" + SUFFIX
        if self._call("put_object", path, _LOST, Body=b"", IfMatch=WRONG_ETAG, **self._encryption):
            with suppress(MigratorError):
                self._call("delete_object", path, ())
            self._require_conditions()

    @cached_property
    def _encryption(self) -> dict[str, str]:
        """Naming S3's own keys would override a bucket's KMS key, so they are named only where it has no default."""
        if self._kms_key:
            return {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": self._kms_key}
        client = self._aws.client("s3", self._region)
        with plain_errors():
            try:
                client.get_bucket_encryption(Bucket=self._name)
            except client.exceptions.ClientError as error:
                if not error_code(error).startswith("AccessDenied"):
                    return {"ServerSideEncryption": "AES256"}
        return {}

    def _call(self, operation: str, path: str, refusals: tuple[str, ...], **arguments: Any) -> dict[str, Any] | None:
        from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_random_exponential

        client = self._aws.client("s3", self._region)
        arguments |= {"Bucket": self._name, "Key": self._prefix + path}
        errors = {"NoSuchBucket": StoreGone(f"there is no bucket {self._name}", "Create it, or correct the store.")}
        passing = retry_if_exception(lambda error: error_code(error) in RACES or type(error).__name__ in _CUT_OFF)
        retrying = Retrying(retry=passing, stop=stop_after_attempt(6), wait=wait_random_exponential(0.1), reraise=True)
        with plain_errors():
            return retrying(call, client, operation, arguments, refusals, errors)
