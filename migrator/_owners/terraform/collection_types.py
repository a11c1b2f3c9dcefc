"""JSON has no sets, lists or maps as Terraform knows them, so the console is asked which is which."""

from typing import Any

from migrator._hcl.values import COLLECTIONS

_DEEPEST = 6


def types_of(name: str, depth: int = 0) -> str:
    """An expression for: the function that gives the value's type, and the same for each of its items."""
    # Values are equal only if their types are.
    tests = "".join(f'try({name} == {each}({name}), false) ? "{each}" : ' for each in COLLECTIONS)
    item = f"v{depth + 1}"
    items = f"try([for {item} in {name} : {types_of(item, depth + 1)}], [])" if depth < _DEEPEST else "[]"
    return f'[{tests}"", {items}]'


def with_types(value: Any, types: list[Any]) -> Any:
    """Only collections of plain values get their type: converting others may change the types of their items."""
    function, of_items = types
    if not isinstance(value, list | dict):
        return value
    items = list(value.values()) if isinstance(value, dict) else value
    if not any(isinstance(each, list | dict) for each in items):
        return COLLECTIONS[function](value) if function and (items or function == "toset") else value
    items = [*map(with_types, items, of_items)] or items
    return dict(zip(value, items, strict=True)) if isinstance(value, dict) else items
