"""The report as JSON."""

import dataclasses
import json

from migrator._report.model import FORMAT_VERSION, Report, RunStatus


def to_json(result: Report | RunStatus) -> str:
    document = {"format_version": FORMAT_VERSION} | dataclasses.asdict(result)
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
