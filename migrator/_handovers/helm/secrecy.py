"""Which of a release's values must stay out of its Application, and which need helm's `--set` to keep their type."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from migrator._owners.helm.secret_keys import is_password, seems_secret
from migrator._owners.helm.values import parse_path, parse_values
from migrator._owners.terraform.state import Instance
from migrator._secrets import strings_in
from migrator._system.kubernetes_objects import Field, Object, leaves, secret_texts, spelt, touches, value_at
from migrator._words import fits

# Under these keys an object names something, and holds no secret.
_NAMING = {"name", "secretName", "key", "topologyKey", "claimName", "serviceAccountName"}
_ADDRESSING = {"image", "host", "hosts", "dnsNames"}
_SHORTEST_WITHIN = 8
_IDENTIFYING = re.compile(r"(?i)(user|name|login|host|database|db|port|region|id)$")


@dataclass(frozen=True)
class Evidence:
    """What tells a secret from another value."""

    instance: Instance
    installed: Collection[Object]
    # What the state marks sensitive anywhere.
    secrets: Collection[str] = ()
    # The root's code and templates. What they spell out is in Git already.
    code: str = ""
    # The user's word, as patterns of paths.
    sensitive: Sequence[str] = ()
    plain: Sequence[str] = ()
    # By the index of a `values` document, what the code shows to be made from nothing sensitive.
    untainted: Mapping[int, Collection[Field]] = field(default_factory=dict)


def _set_by(instance: Instance, *arguments: str) -> Iterator[Field]:
    for entry in (each for name in arguments for each in instance.attributes.get(name) or []):
        yield from _paths_of(entry)


def _paths_of(entry: Mapping[str, Any]) -> Iterator[Field]:
    yield parse_path(entry["name"])
    # To helm, a comma in a value begins another setting.
    yield from map(parse_path, re.findall(r"(?<!\\),([^,=]+)=", str(entry.get("value"))))


@dataclass(frozen=True)
class Secrecy:
    hidden: list[Field]
    # Those of them that `plain_values` can free, and those that it has.
    uncertain: list[Field]
    freed: list[Field]


def is_named(path: Field, patterns: Iterable[str]) -> bool:
    return any(fits(_unquoted(each), spelt(path[:end])) for each in patterns for end in range(1, len(path) + 1))


def _unquoted(pattern: str) -> str:
    """A key with dots may be in quotes, as in `"grafana.ini".server`."""
    return re.sub(r'"([^"]+)"', lambda quoted: spelt((quoted[1],)), pattern)


def find_secrets(values: Object, evidence: Evidence) -> Secrecy:
    found = {path: value for path, value in leaves(values) if value not in (None, "") and not isinstance(value, bool)}
    uses, outright = _Uses(evidence.installed), list(_set_by(evidence.instance, "set_sensitive"))
    certain = {path for path in found if touches(path, outright) or is_named(path, evidence.sensitive)}
    marks = list(_marked(values, evidence))
    marked = {path for path, value in found.items() if touches(path, marks) and not uses.is_public(str(value))}
    seeming = {
        path
        for path, value in found.items()
        if seems_secret(values, path)
        and (not uses.is_public(str(value)) or (is_password(path) and uses.is_in_secrets(str(value))))
    }
    guessed = seeming | {path for path, value in found.items() if uses.is_only_in_secrets(str(value))}
    # A secret may have been put into a longer text, such as a connection string.
    texts = (*evidence.secrets, *(str(found[each]) for each in certain | (marked & guessed)))
    known = {text for text in texts if len(text) >= _SHORTEST_WITHIN}
    marked |= {path for path, value in found.items() if any(text in str(value) for text in known)}
    suspected = {
        str(found[path])
        for path in seeming
        if not (is_named(path, evidence.plain) or uses.is_public(str(found[path])) or _IDENTIFYING.search(spelt(path)))
    }
    suspected = {text for text in suspected if len(text) >= _SHORTEST_WITHIN}
    guessed |= {path for path, value in found.items() if any(text in str(value) for text in suspected)}
    uncertain = [path for path in found if path in (marked | guessed) - certain]
    # A wildcard does not free what there are two reasons to hide.
    freed = [
        path
        for path in uncertain
        if spelt(path) in map(_unquoted, evidence.plain)
        or (is_named(path, evidence.plain) and path not in marked & guessed)
    ]
    uncertain = [path for path in uncertain if path not in freed]
    return Secrecy([path for path in found if path in certain or path in uncertain], uncertain, freed)


class _Uses:
    """Where the chart has put its values."""

    def __init__(self, installed: Collection[Object]) -> None:
        self._stored = [text for each in installed if each.get("kind") == "Secret" for text in secret_texts(each)]
        others = [pair for each in installed if each.get("kind") != "Secret" for pair in leaves(each)]
        self._elsewhere = [str(value) for _, value in others]
        self._names = {str(value) for path, value in others if path[-1] in _NAMING}
        self._addresses = " ".join(str(value) for path, value in others if _ADDRESSING & {*path[-2:]})

    def is_public(self, text: str) -> bool:
        return text in self._names or _is_spelt_out(text, self._addresses)

    def is_in_secrets(self, text: str) -> bool:
        return _is_among(text, self._stored)

    def is_only_in_secrets(self, text: str) -> bool:
        return self.is_in_secrets(text) and not _is_among(text, self._elsewhere)


def _is_among(text: str, others: Collection[str]) -> bool:
    return text in others or (len(text) >= _SHORTEST_WITHIN and any(text in each for each in others))


def _marked(values: Object, evidence: Evidence) -> Iterator[Field]:
    instance = evidence.instance
    yield from _set_by(instance, "set_sensitive")
    texts = instance.attributes.get("values") or []
    documents = [parse_values(text, f"the values of {instance.address}") for text in texts]
    for mark in (each for each in instance.sensitive_paths if each):
        argument = mark[0]["value"]
        index = mark[1]["value"].get("value") if len(mark) > 1 and isinstance(mark[1]["value"], dict) else None
        entries = documents if argument == "values" else instance.attributes.get(argument) or []
        for number, entry in enumerate(entries):
            if isinstance(index, int) and number != index:
                continue
            if argument in ("set", "set_list"):
                # Before version 3 of the provider, one secret marks them all.
                if index is not None or not all(
                    _is_spelt_out(e, evidence.code) for e in strings_in(entry.get("value"))
                ):
                    yield from _paths_of(entry)
            elif argument == "values":
                # One secret makes Terraform mark the whole document.
                open_ones = evidence.untainted.get(number, ())
                for path, value in leaves(entry):
                    if path not in open_ones and not _is_spelt_out(value, evidence.code):
                        yield path
    if instance.attributes.get("set_wo_revision"):
        # The state has not even the names of write-only values.
        told = list(_set_by(instance, "set", "set_list"))
        for path, value in leaves(values):
            if not (touches(path, told) or any(value_at(each, path) == value for each in documents)):
                yield path


def _is_spelt_out(value: Any, code: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(str(value))}(?![\w-])", code))


def integer_paths(values: Object, instance: Instance) -> list[Field]:
    """In a file of values, every number is a float: 10000000 renders as 1e+07."""
    told = list(_set_by(instance, "set", "set_list"))
    return [path for path, value in leaves(values) if type(value) is int and touches(path, told)]
