"""Which of a release's values must stay out of its Application, and which need helm's `--set` to keep their type."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from migrator._owners.helm.secret_keys import is_password, seems_secret
from migrator._owners.terraform.state import Instance
from migrator._secrets import strings_in
from migrator._system import go_yaml
from migrator._system.kubernetes_objects import Field, Object, leaves, secret_texts, spelt, touches, value_at
from migrator._words import fits

# It is valid base64 too, for charts that take a value as it is for a Secret's `data`.
PLACEHOLDER = "keptInTheCluster"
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


def parse_path(text: str) -> Field:
    """Such as `ingress.annotations.a\\.b` or `hosts[0]`."""
    parts = re.findall(r"\[(\d+)\]|((?:\\.|[^.\[\\])+)", text)
    return tuple(int(index) if index else re.sub(r"\\(.)", r"\1", key) for index, key in parts)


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
    doubtful: list[Field]
    freed: list[Field]


def is_named(path: Field, patterns: Iterable[str]) -> bool:
    return any(fits(_unquoted(each), spelt(path[:end])) for each in patterns for end in range(1, len(path) + 1))


def _unquoted(pattern: str) -> str:
    """A key with dots may be in quotes, as in `"grafana.ini".server`."""
    return re.sub(r'"([^"]+)"', lambda quoted: spelt((quoted[1],)), pattern)


def secrecy(values: Object, evidence: Evidence) -> Secrecy:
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
    doubtful = [path for path in found if path in (marked | guessed) - certain]
    # A wildcard does not free what there are two reasons to hide.
    freed = [
        path
        for path in doubtful
        if spelt(path) in map(_unquoted, evidence.plain)
        or (is_named(path, evidence.plain) and path not in marked & guessed)
    ]
    doubtful = [path for path in doubtful if path not in freed]
    return Secrecy([path for path in found if path in certain or path in doubtful], doubtful, freed)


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
    documents = [
        (go_yaml.load_all(text or "", f"the values of {instance.address}") or [{}])[0]
        for text in instance.attributes.get("values") or []
    ]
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


def with_placeholders(values: Object, hidden: Iterable[Field]) -> Object:
    return replaced(values, {path: PLACEHOLDER if isinstance(value_at(values, path), str) else 0 for path in hidden})


def replaced(values: Object, others: Mapping[Field, Any]) -> Object:
    copy: Object = json.loads(json.dumps(values))
    for path, other in others.items():
        value_at(copy, path[:-1])[path[-1]] = other
    return copy


def helm_settings(values: Object, integers: Collection[Field]) -> Object:
    """For an Application's `helm`. The `values` text keeps nulls, which `valuesObject` loses."""
    copy = json.loads(json.dumps(values))
    parameters = [{"name": spelt(path), "value": str(value_at(values, path))} for path in integers]
    for path in (each for each in integers if all(isinstance(part, str) for part in each)):
        del value_at(copy, path[:-1])[path[-1]]
    return ({"parameters": parameters} if parameters else {}) | ({"values": go_yaml.dump(copy)} if copy else {})


def texts_of(values: Object, paths: Iterable[Field]) -> list[str]:
    return list(strings_in([value_at(values, path) for path in paths]))
