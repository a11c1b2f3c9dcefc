"""Named places between two writes, at which the crash test kills a run. They do nothing unless it listens."""

from collections.abc import Callable

listeners: list[Callable[[str], None]] = []


def fault_point(name: str) -> None:
    for listener in listeners:
        listener(name)
