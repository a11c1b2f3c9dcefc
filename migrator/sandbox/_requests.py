"""The sandbox's request log."""

from dataclasses import dataclass

_READS = ("Describe", "List", "Get", "BatchGet", "Simulate", "AssumeRole", "GET", "HEAD")


@dataclass(frozen=True)
class Request:
    """One call that reached the sandbox. For S3 the operation is the HTTP method."""

    service: str
    operation: str
    path: str

    @property
    def writes(self) -> bool:
        return not self.operation.startswith(_READS)
