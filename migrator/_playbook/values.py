"""Plain values that remember where they were written: for messages, and to anchor relative paths."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from migrator._files import normalised


class Located:
    where = ""
    folder: Path | None = None


class String(str, Located):
    pass


class Integer(int, Located):
    text = ""


class Decimal(float, Located):
    text = ""


class Map(dict[str, Any], Located):
    pass


class List(list[Any], Located):
    pass


class Unknown:
    """Stands for a value that only a run can know, while a playbook is checked."""


UNKNOWN = Unknown()
Value = TypeVar("Value", bound=Located)


def placed(value: Value, where: str, folder: Path | None) -> Value:
    value.where, value.folder = where, folder
    return value


def like(value: Value, model: Any) -> Value:
    return placed(value, where_of(model), getattr(model, "folder", None))


def where_of(value: Any) -> str:
    return value.where if isinstance(value, Located) else ""


def adopt(value: Any, where: str, folder: Path) -> Any:
    """Give a place to values that came from Python, a flag or a step."""
    if isinstance(value, Located):
        return value
    if isinstance(value, Path):
        value = str(normalised(folder / value))
    if isinstance(value, str):
        return placed(String(value), where, folder)
    if isinstance(value, Mapping):
        return placed(Map({key: adopt(item, where, folder) for key, item in value.items()}), where, folder)
    if isinstance(value, list | tuple):
        return placed(List(adopt(item, where, folder) for item in value), where, folder)
    return value


def plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return next(
        (kind(value) for kind in (str, int, float) if isinstance(value, Located) and isinstance(value, kind)), value
    )


def walk(value: Any) -> Iterator[Any]:
    yield value
    children = [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list) else []
    for child in children:
        yield from walk(child)


def key_of(mapping: Mapping[str, Any], name: Any) -> Any:
    return next((key for key in mapping if key == name), None)


def find_place(root: Any, path: Sequence[Any], of_key: bool = False) -> str:
    """The position of what a path leads to, or of the nearest thing on the way that has one."""
    where, value = where_of(root), root
    for index, part in enumerate(path):
        if isinstance(value, dict) and part in value:
            where = where_of(key_of(value, part)) or where
            if (of_key and index == len(path) - 1) or list(path[index + 1 :]) == ["[key]"]:
                break
        elif not (isinstance(value, list) and isinstance(part, int) and part < len(value)):
            break
        value = value[part]
        where = where_of(value) or where
    return where
