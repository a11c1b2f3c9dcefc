"""Reading the versioned JSON documents that a run stores."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from migrator._errors import BlockedError
from migrator._json_limits import require_within_limits


class Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


Document = TypeVar("Document", bound=Stored)


def parse_document(kind: type[Document], content: bytes, path: Path | str, remedy: str) -> Document:
    require_within_limits(content, path, remedy)
    try:
        data = json.loads(content)
        version = data.get("format_version") if isinstance(data, dict) else None
        if isinstance(version, int) and version > kind.model_fields["format_version"].default:
            raise BlockedError(f"{path} was written by a newer migrator (format {version})", "Upgrade migrator.")
        return kind.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (ValueError, RecursionError) as error:
        fault = str(error)
    raise BlockedError(f"{path} is damaged: {fault}", remedy)
