"""Hands CloudWatch log groups from a script to Terraform.

The script keeps each group's retention, in days, in `log-groups.json`, and sets those at every run. While it runs,
`log-groups.lock` lies beside that file.
"""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from migrator.sdk import (
    AwsStep,
    BlockedError,
    Change,
    Claim,
    Done,
    Needed,
    Observation,
    Owner,
    PausedError,
    Reach,
    Resource,
    ResourceType,
    Run,
    Step,
    UndoRecord,
)
from migrator.sdk.terraform import Expected, RootEditor, TerraformEdit

PLAYBOOK = Path(__file__).with_name("playbook.yaml")
LOG_GROUP = ResourceType("aws_cloudwatch_log_group", state_only=("skip_destroy",))


def live_groups(run: Run, aws: AwsStep) -> dict[str, Any]:
    pages = aws.client(run, "logs").get_paginator("describe_log_groups").paginate()
    return {group["logGroupName"]: group for page in pages for group in page["logGroups"]}


def read_state(path: Path) -> dict[str, int]:
    return dict(json.loads(path.read_bytes()))


def update_state(run: Run, path: Path, change: Callable[[dict[str, int]], dict[str, int]]) -> None:
    lock = path.with_suffix(".lock")
    if reason := run.wait_until(lambda: "the script is running" if lock.exists() else "", timeout=300, interval=1):
        raise PausedError(reason, "Wait for it to end, then run the same command again.")
    run.files.write(path, json.dumps(change(read_state(path)), indent=2, sort_keys=True).encode() + b"\n")


class AdoptLogGroups(TerraformEdit, AwsStep):
    """Write a block for each live log group, and import it."""

    uses = "log_groups.adopt"
    names: list[str]

    def edit(self, editor: RootEditor) -> None:
        live = live_groups(editor.run, self)
        for name in self.names:
            if name not in live:
                raise BlockedError(f"there is no log group {name}", "Check the name and the region.")
            address = f"{LOG_GROUP.terraform}.{re.sub(r'[^A-Za-z0-9]+', '_', f'log {name}')}"
            days = live[name].get("retentionInDays", 0)
            editor.add_resource(address, {"name": name, "retention_in_days": days, "skip_destroy": True})
            editor.import_resource(address, name)
            # No import can set `skip_destroy`. Any other update blocks the apply.
            editor.expect(Expected(address=address, action="update", attributes=["skip_destroy"]))


class Released(UndoRecord):
    backup: str = ""


class ReleaseLogGroups(Step):
    """Take log groups out of the script's state. They stay as they are."""

    uses = "log_groups.release"
    reach = Reach.STATE
    undo_type = Released
    state: Path
    names: list[str]

    def observe(self, run: Run) -> Observation:
        if held := [name for name in self.names if name in read_state(self.state)]:
            return Needed([Change("release", name, Reach.STATE) for name in held])
        return Done("the script has none of these groups")

    def apply(self, run: Run, needed: Needed) -> None:
        run.record_undo(Released(backup=run.backups().save(self.state.name, self.state.read_bytes())))
        update_state(run, self.state, lambda days: {name: days[name] for name in days if name not in self.names})

    def undo(self, run: Run, record: Released) -> None:
        if not record.backup:
            # The step was cut off before its write.
            return
        if not (backup := run.backups().read(record.backup)):
            raise BlockedError(
                f"the store lacks {record.backup}", "Put the groups back yourself, and `--keep` the step."
            )
        before = json.loads(backup)
        update_state(run, self.state, lambda days: days | {name: before[name] for name in self.names if name in before})


class LogScript(Owner):
    tool = "log script"
    state: Path

    @classmethod
    def discover(cls, files: Sequence[Path]) -> Iterable[Path]:
        return [path for path in files if path.name == "log-groups.json"]

    @classmethod
    def at(cls, run: Run, path: Path) -> Iterable[Self]:
        return [cls(state=path)]

    def label(self, run: Run) -> str:
        return self.state.relative_to(run.folder).as_posix()

    def claims(self, run: Run) -> Sequence[Claim]:
        live = live_groups(run, AwsStep())
        held = [name for name in read_state(self.state) if name in live]
        return [Claim(name, LOG_GROUP.terraform, name, live[name]["arn"].removesuffix(":*")) for name in held]

    def pending(self, run: Run) -> Sequence[Change]:
        live, wanted = live_groups(run, AwsStep()), read_state(self.state)
        return [Change("update", name) for name in wanted if live.get(name, {}).get("retentionInDays") != wanted[name]]

    def release(self, resources: Sequence[Resource]) -> Sequence[Step]:
        return [ReleaseLogGroups(state=self.state, names=[each.id for each in resources])]
