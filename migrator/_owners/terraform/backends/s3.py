"""State in S3, locked by a file beside it, by DynamoDB, or by both."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from migrator._owners.terraform.backends.base import Backend, LockInfo, Stored, lock_info
from migrator._system.aws import AccessDenied, Aws, call, plain_errors
from migrator._system.conditional_writes import SUFFIX, WRONG_ETAG, WriteCheck, condition
from migrator.sdk import BlockedError, fault_point

# With any of these, only Terraform knows how to reach the bucket.
BEYOND_US = (
    "access_key",
    "assume_role_with_web_identity",
    "custom_ca_bundle",
    "dynamodb_endpoint",
    "endpoint",
    "endpoints",
    "shared_config_files",
    "shared_credentials_file",
    "shared_credentials_files",
    "sse_customer_key",
)
_LOST = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")
_LOCK_FILE = ".tflock"
_TAKEN = ("ConditionalCheckFailedException",)
_REMEDY = (
    "No state was written. Use a server that honours them. Or stop all applies, and name the server under `endpoints` "
    "in that backend's settings: Terraform then reads or writes the state, and an old place is not locked or fenced."
)


def state_key(settings: Mapping[str, Any], workspace: str) -> str:
    named = [] if workspace == "default" else [settings.get("workspace_key_prefix", "env:"), workspace]
    return "/".join(filter(None, [*named, settings["key"]]))


def is_on(value: Any) -> bool:
    return str(value).lower() == "true"


class S3Backend(Backend):
    def __init__(self, aws: Aws, settings: Mapping[str, Any]) -> None:
        self._aws = aws
        self._settings = settings
        self._key = partial(state_key, settings)
        self._bucket = settings["bucket"]
        self._table = settings.get("dynamodb_table")
        self._has_lock_file = is_on(settings.get("use_lockfile"))
        self._is_proved = False

    def place(self, workspace: str) -> str:
        return f"s3://{self._path(workspace)}"

    def _path(self, workspace: str) -> str:
        return f"{self._bucket}/{self._key(workspace)}"

    def workspaces(self) -> list[str]:
        prefix, key = self._settings.get("workspace_key_prefix", "env:"), self._settings["key"]
        start, names, page = f"{prefix}/" if prefix else "", [], dict[str, Any]()
        while not page or page.get("IsTruncated"):
            further = {"ContinuationToken": page["NextContinuationToken"]} if page else {}
            page = self._s3("list_objects_v2", Prefix=start, **further) or {}
            parts = (each["Key"].removeprefix(start).partition("/") for each in page.get("Contents", []))
            names += [name for name, _, rest in parts if rest == key]
        return ["default", *sorted(set(names) - {"default"})]

    def read(self, workspace: str) -> Stored | None:
        return self._get(self._key(workspace))

    def _get(self, key: str) -> Stored | None:
        found = self._s3("get_object", ("NoSuchKey",), Key=key)
        return Stored(found["Body"], found["ETag"]) if found else None

    def write(self, workspace: str, content: bytes, over: Stored | None) -> bool:
        self._require_conditions(workspace)
        if not self._put(self._key(workspace), content, over.version if over else None):
            return False
        fault_point("state written")
        self.settle(workspace, Stored(content, None))
        return True

    def settle(self, workspace: str, stored: Stored) -> None:
        """Terraform refuses a state that does not match the table's digest."""
        if self._table:
            digest = hashlib.md5(stored.content, usedforsecurity=False).hexdigest()
            self._dynamodb("put_item", Item=self._row(workspace, "-md5") | {"Digest": {"S": digest}})

    def _put(self, key: str, content: bytes, version: str | None) -> bool:
        """A write that was sent again after it had got through loses its own condition, so it is read back."""
        arguments = condition(version) | self._options
        if self._s3("put_object", _LOST, Key=key, Body=content, ContentType="application/json", **arguments):
            return True
        return bool((found := self._get(key)) and found.content == content)

    @property
    def _options(self) -> dict[str, str]:
        options = {"ACL": self._settings["acl"]} if self._settings.get("acl") else {}
        if not is_on(self._settings.get("encrypt")):
            return options
        key = self._settings.get("kms_key_id")
        return options | (
            {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": key} if key else {"ServerSideEncryption": "AES256"}
        )

    def _holders(self, workspace: str) -> tuple[LockInfo | None, LockInfo | None]:
        """By the file, and by the table."""
        file = self._get(self._key(workspace) + _LOCK_FILE) if self._has_lock_file else None
        item = self._item(self._row(workspace)) if self._table else None
        return lock_info(file.content) if file else None, item and lock_info(item.get("Info", {}).get("S"))

    def _row(self, workspace: str, suffix: str = "") -> dict[str, Any]:
        return {"LockID": {"S": self._path(workspace) + suffix}}

    def _item(self, row: Mapping[str, Any]) -> Any:
        return (self._dynamodb("get_item", Key=row, ConsistentRead=True) or {}).get("Item")

    def holder(self, workspace: str) -> LockInfo | None:
        return next(filter(None, self._holders(workspace)), None)

    def lock(self, workspace: str, info: LockInfo) -> bool:
        self._require_conditions(workspace)
        text = json.dumps({**info, "Path": self._path(workspace)})
        if self._has_lock_file and not self._put(self._key(workspace) + _LOCK_FILE, text.encode(), None):
            return False
        if self._table:
            item = self._row(workspace) | {"Info": {"S": text}}
            self._dynamodb("put_item", _TAKEN, Item=item, ConditionExpression="attribute_not_exists(LockID)")
            return (self._holders(workspace)[1] or {}).get("ID") == info["ID"]
        return True

    def unlock(self, workspace: str, lock_id: str) -> None:
        in_file, in_table = ((each or {}).get("ID") == lock_id for each in self._holders(workspace))
        if in_table:
            self._dynamodb("delete_item", Key=self._row(workspace))
        if in_file:
            self._s3("delete_object", Key=self._key(workspace) + _LOCK_FILE)

    def require_writable(self, workspace: str) -> None:
        stored = self.read(workspace)
        if self._is_proved and not stored:
            self._check(workspace).require_access()
        self._require_conditions(workspace)
        # A policy may deny this very key. Access is checked before the condition, and the bytes are those it holds.
        if stored:
            key = self._key(workspace)
            self._s3("put_object", _LOST, Key=key, Body=stored.content, IfMatch=WRONG_ETAG, **self._options)

    def _check(self, workspace: str) -> WriteCheck:
        client = self._aws.client("s3", self._settings.get("region"))
        return WriteCheck(client, self._bucket, self._key(workspace) + SUFFIX, self._options)

    def _require_conditions(self, workspace: str) -> None:
        if not self._is_proved:
            check = self._check(workspace)
            try:
                check.require_conditions(_REMEDY)
            except AccessDenied:
                # Terraform itself needs a policy for no other key than the state's.
                if not (stored := self.read(workspace)):
                    raise
                replace(check, key=self._key(workspace)).require_refusals(stored.content, _REMEDY)
            if self._table:
                self._require_table_conditions(workspace)
            self._is_proved = True

    def _require_table_conditions(self, workspace: str) -> None:
        row = self._row(workspace, SUFFIX)
        try:
            is_ignored = self._accepts_a_false_condition(row)
            self._dynamodb("delete_item", Key=row)
        except AccessDenied:
            # The row of the state's digest is one that Terraform writes too, and is put back as it is.
            if not (digest := self._item(self._row(workspace, "-md5"))):
                raise
            is_ignored = self._accepts_a_false_condition(digest)
        if is_ignored:
            raise BlockedError(
                f"the server of the table {self._table} does not honour conditional writes, so its locks do not hold",
                "Use a server that honours them, or lock with `use_lockfile` in place of `dynamodb_table`.",
            )

    def _accepts_a_false_condition(self, item: Mapping[str, Any]) -> bool:
        never = "attribute_exists(LockID) AND attribute_not_exists(LockID)"
        return self._dynamodb("put_item", _TAKEN, Item=item, ConditionExpression=never) is not None

    def unproved(self) -> Iterator[str]:
        yield (
            f"Only the real run can prove that the server of s3://{self._bucket} honours conditional writes. "
            "It does so before it writes a state or a lock."
        )

    def warnings(self, is_destination: bool) -> Iterator[str]:
        if not (self._table or self._has_lock_file):
            yield (
                f"{self.place('default')} has no locking. Set `use_lockfile`."
                if is_destination
                else f"{self.place('default')} has no locking, so an apply that is under way can write over the fence."
            )
        if not is_destination:
            return
        try:
            if (self._s3("get_bucket_versioning") or {}).get("Status") != "Enabled":
                yield f"The bucket {self._bucket} has no versioning, so a bad write to a state cannot be undone."
            missing = ("ServerSideEncryptionConfigurationNotFoundError",)
            if "ServerSideEncryption" not in self._options and not self._s3("get_bucket_encryption", missing):
                yield f"The bucket {self._bucket} does not encrypt by default. Set `encrypt`."
        except BlockedError as error:
            yield f"The bucket's versioning and encryption were not checked: {error.message}."

    def _s3(self, operation: str, refusals: tuple[str, ...] = (), **arguments: Any) -> dict[str, Any] | None:
        return self._call("s3", operation, refusals, Bucket=self._bucket, **arguments)

    def _dynamodb(self, operation: str, refusals: tuple[str, ...] = (), **arguments: Any) -> dict[str, Any] | None:
        return self._call("dynamodb", operation, refusals, TableName=self._table, **arguments)

    def _call(self, service: str, operation: str, refusals: tuple[str, ...], **arguments: Any) -> dict[str, Any] | None:
        client = self._aws.client(service, self._settings.get("region"))
        missing = {"NoSuchBucket": f"bucket {self._bucket}", "ResourceNotFoundException": f"table {self._table}"}
        errors = {code: BlockedError(f"there is no {what}", "Create it first.") for code, what in missing.items()}
        with plain_errors():
            return call(client, operation, arguments, refusals, errors)
