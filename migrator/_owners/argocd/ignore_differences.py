"""An Application's `ignoreDifferences`: writing entries, and telling what existing ones cover."""

import re
from collections.abc import Collection, Iterable, Sequence

from migrator._system.kubernetes_objects import Field, Item, Object, Ref, as_jq, as_pointer
from migrator._words import fits

_OURS = re.compile(r"""(\.\w+|\."[^"]*"|\[\d+\]|\[\]\? \| select\(\.name == "[^"]*"\)( \| )?)+""")


def as_far_as_kept(ref: Ref, path: Field) -> Field:
    """A sync keeps a whole list for one ignored field in it, unless Kubernetes itself merges that list by name."""
    is_built_in = "." not in ref.group or ref.group.endswith(".k8s.io")
    lists = (
        end for end, part in enumerate(path) if isinstance(part, int) or (isinstance(part, Item) and not is_built_in)
    )
    return path[: next(lists, len(path))]


def spellings(ref: Ref, path: Field, in_the_clear: Collection[Ref]) -> list[Field]:
    """Argo CD compares a Secret's `data`, but applies its `stringData`, which would win."""
    return [path, ("stringData", *path[1:])] if ref in in_the_clear and path[0] == "data" else [path]


def entry_for(ref: Ref, paths: Sequence[Field]) -> Object:
    # An index would come to mean another item once the chart adds one.
    named = [each for each in paths if any(isinstance(part, Item) for part in each)]
    entry = {
        "group": ref.group,
        "kind": ref.kind,
        "name": ref.name,
        "namespace": ref.namespace,
        "jsonPointers": [as_pointer(each) for each in paths if each not in named],
        "jqPathExpressions": [*map(as_jq, named)],
    }
    return {key: value for key, value in entry.items() if value}


def _entries_for(ref: Ref, entries: Iterable[Object]) -> list[Object]:
    return [
        each
        for each in entries
        if fits(each.get("group", ""), ref.group)
        and fits(each.get("kind", ""), ref.kind)
        and each.get("name", "") in ("", ref.name)
        and each.get("namespace", "") in ("", ref.namespace)
    ]


def is_ignored(ref: Ref, path: Field, entries: Iterable[Object]) -> bool:
    """An expression that we did not write may cover anything under its first key: Argo CD's own comparison decides."""
    starts = [path[:end] for end in range(1, len(path) + 1)]
    for entry in _entries_for(ref, entries):
        if {*entry.get("jsonPointers", [])} & {*map(as_pointer, starts)}:
            return True
        expressions = entry.get("jqPathExpressions", [])
        if {*expressions} & {*map(as_jq, starts)} or any(
            str(path[0]) in e for e in expressions if not _OURS.fullmatch(e)
        ):
            return True
        if entry.get("managedFieldsManagers") and path[0] != "stringData":
            return True
    return False
