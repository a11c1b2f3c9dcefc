"""Kubernetes objects as plain data: their names, and the fields in which a wanted one differs from a live one."""

import base64
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

Object = dict[str, Any]
_HOLD_QUANTITIES = {"limits", "requests", "hard", "sizeLimit", "divisor", "averageValue", "default", "defaultRequest"}


@dataclass(frozen=True, order=True)
class Ref:
    kind: str
    namespace: str
    name: str
    group: str = ""
    version: str = field(default="v1", compare=False)

    @classmethod
    def of(cls, found: Mapping[str, Any]) -> "Ref":
        group, _, version = found["apiVersion"].rpartition("/")
        return cls(found["kind"], found["metadata"].get("namespace") or "", found["metadata"]["name"], group, version)

    @property
    def is_secret(self) -> bool:
        return (self.group, self.kind) == ("", "Secret")

    @property
    def is_crd(self) -> bool:
        return self.kind == "CustomResourceDefinition"

    def __str__(self) -> str:
        return f"{self.kind} {'/'.join(filter(None, [self.namespace, self.name]))}"


@dataclass(frozen=True)
class Item:
    """One of a list whose items have names."""

    name: str
    index: int = field(compare=False)


Field = tuple[str | int | Item, ...]


def annotations(found: Mapping[str, Any]) -> dict[str, str]:
    return dict(found["metadata"].get("annotations") or {})


def secret_texts(secret: Object) -> Iterator[str]:
    """Each of its values, as stored and decoded."""
    for each in (secret.get("data") or {}).values():
        yield str(each)
        with suppress(ValueError):
            yield base64.b64decode(str(each)).decode(errors="replace")


def differences(wanted: Any, live: Any, at: Field = ()) -> Iterator[Field]:
    """Where applying `wanted` would change `live`. What only the live one has, such as defaults, is none."""
    if wanted is None or wanted == live or (live is None and _is_empty(wanted)):
        return
    if isinstance(wanted, dict) and isinstance(live, dict | None):
        for key, value in wanted.items():
            if at or key not in ("apiVersion", "status"):
                yield from differences(value, (live or {}).get(key), (*at, key))
    elif (ours := _by_name(wanted)) and (theirs := _by_name(live)):
        for index, (name, value) in enumerate(ours.items()):
            here = (*at, Item(name, index))
            yield from differences(value, theirs[name], here) if name in theirs else [here]
    elif isinstance(wanted, list) and isinstance(live, list) and len(wanted) == len(live):
        for index, pair in enumerate(zip(wanted, live, strict=True)):
            yield from differences(*pair, (*at, index))
    elif not (_HOLD_QUANTITIES & {*at[-2:]} and _is_same_quantity(wanted, live)):
        yield at


def varying(one: Any, other: Any) -> set[Field]:
    return {*differences(one, other), *differences(other, one)}


def touches(path: Field, others: Collection[Field]) -> bool:
    return any(path[: len(other)] == other or other[: len(path)] == path for other in others)


def _is_empty(value: Any) -> bool:
    return all(map(_is_empty, value.values())) if isinstance(value, dict) else not value


def _by_name(items: Any) -> dict[str, Any]:
    if not (isinstance(items, list) and all(isinstance(e, dict) and isinstance(e.get("name"), str) for e in items)):
        return {}
    named = {each["name"]: each for each in items}
    return named if len(named) == len(items) else {}


def _is_same_quantity(one: Any, other: Any) -> bool:
    from kubernetes.utils import parse_quantity

    with suppress(ValueError, ArithmeticError):
        return bool(parse_quantity(str(one)) == parse_quantity(str(other)))
    return False


def value_at(found: Any, path: Field) -> Any:
    try:
        for part in path:
            found = _by_name(found)[part.name] if isinstance(part, Item) else found[part]
    except (LookupError, TypeError):
        return None
    return found


def leaves(value: Any, at: Field = ()) -> Iterator[tuple[Field, Any]]:
    if not isinstance(value, dict | list):
        yield at, value
        return
    pairs: Iterable[tuple[Any, Any]] = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in pairs:
        yield from leaves(item, (*at, key))


def spelt(path: Field) -> str:
    """As helm's `--set` spells it, with a named item by its name."""

    def part(each: str | int | Item) -> str:
        if isinstance(each, str):
            return "." + re.sub(r"([.,=\[\\])", r"\\\1", each)
        return f"[{each if isinstance(each, int) else each.name}]"

    return "".join(map(part, path)).removeprefix(".")


def as_pointer(path: Field) -> str:
    parts = (str(each.index if isinstance(each, Item) else each) for each in path)
    return "".join("/" + each.replace("~", "~0").replace("/", "~1") for each in parts)


def as_jq(path: Field) -> str:
    def part(each: str | int | Item) -> str:
        if isinstance(each, Item):
            return f"[]? | select(.name == {json.dumps(each.name)}) | "
        if isinstance(each, str):
            return f".{each}" if re.fullmatch(r"[A-Za-z_]\w*", each, re.ASCII) else f".{json.dumps(each)}"
        return f"[{each}]"

    return "".join(map(part, path)).removesuffix(" | ")


def as_list(objects: Iterable[Object]) -> bytes:
    """For a backup, in the form that `kubectl create -f` takes."""
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)}).encode()
