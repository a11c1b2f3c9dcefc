"""Which of a release's values must stay out of its Application, and which need helm's `--set` to keep their type."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from migrator._secrets import looks_secret, secret_name, strings_in
from migrator._tools import go_yaml
from migrator._tools.objects import Field, Object, leaves, secret_texts, spelt, touches, value_at
from migrator._tools.terraform.state import Instance
from migrator._words import fits

# It is valid base64 too, for charts that take a value as it is for a Secret's `data`.
PLACEHOLDER = "keptInTheCluster"
# Under these keys an object names something, and holds no secret.
_NAMING = {"name", "secretName", "key", "topologyKey", "claimName", "serviceAccountName"}
_SHORTEST_WITHIN = 8
_SECRET_NUMBER = re.compile(r"(?i)(password|passwd|secret|token|(?<![a-z])pin)$")
# A line of a config file, unless its value is looked up.
_SETTING = re.compile(r"""(?m)^[ \t-]*([\w.-]+)[: \t]+["']?[^\s"'${]""")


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


def secret_paths(values: Object, evidence: Evidence) -> list[Field]:
    found = {path: value for path, value in leaves(values) if value not in (None, "") and not isinstance(value, bool)}
    marked = list(_marked(values, evidence))
    hidden = {path for path in found if touches(path, marked)}
    # A secret may have been put into a longer text, such as a connection string.
    known = {text for text in (*evidence.secrets, *(str(found[e]) for e in hidden)) if len(text) >= _SHORTEST_WITHIN}
    hidden |= {path for path, value in found.items() if any(text in str(value) for text in known)}
    hidden |= _guessed(values, found, evidence.installed)

    def is_named(path: Field, patterns: Iterable[str]) -> bool:
        return any(fits(each, spelt(path[:end])) for each in patterns for end in range(1, len(path) + 1))

    named_outright = list(_set_by(evidence.instance, "set_sensitive"))
    return [
        path
        for path in found
        if is_named(path, evidence.sensitive)
        or touches(path, named_outright)
        or (path in hidden and not is_named(path, evidence.plain))
    ]


def _guessed(values: Object, found: Mapping[Field, Any], installed: Collection[Object]) -> set[Field]:
    """By its name or shape, or because the chart puts it into Secrets and nowhere else."""
    stored = [text for each in installed if each.get("kind") == "Secret" for text in secret_texts(each)]
    public = [(path[-1], str(v)) for each in installed if each.get("kind") != "Secret" for path, v in leaves(each)]
    references = {value for key, value in public if key in _NAMING}
    images, elsewhere = [value for key, value in public if key == "image"], [value for _, value in public]

    def is_among(text: str, others: Collection[str]) -> bool:
        return text in others or (len(text) >= _SHORTEST_WITHIN and any(text in each for each in others))

    def seems_secret(name: str, value: Any) -> bool:
        if not isinstance(value, str):
            return bool(_SECRET_NUMBER.search(name))
        lines = _SETTING.findall(value) if re.search(r"\s", value) else []
        return looks_secret(value, name) or any(map(secret_name, lines))

    return {
        path
        for path, value in found.items()
        if (is_among(str(value), stored) and not is_among(str(value), elsewhere))
        or (
            seems_secret(_name_of(values, path), value) and value not in references and not is_among(str(value), images)
        )
    }


def _name_of(values: Object, path: Field) -> str:
    """That of `{name: DB_PASSWORD, value: …}` is DB_PASSWORD."""
    beside = value_at(values, (*path[:-1], "name")) if path[-1] == "value" else None
    return str(beside or next(each for each in reversed(path) if isinstance(each, str)))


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
        for entry in entries[index : index + 1] if isinstance(index, int) and isinstance(entries, list) else entries:
            if argument in ("set", "set_list"):
                # Before version 3 of the provider, one secret marks them all.
                if index is not None or not all(
                    _is_spelt_out(e, evidence.code) for e in strings_in(entry.get("value"))
                ):
                    yield from _paths_of(entry)
            elif argument == "values":
                # One secret makes Terraform mark the whole document.
                yield from (path for path, value in leaves(entry) if not _is_spelt_out(value, evidence.code))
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
    copy: Object = json.loads(json.dumps(values))
    for path in hidden:
        holder = value_at(copy, path[:-1])
        holder[path[-1]] = PLACEHOLDER if isinstance(holder[path[-1]], str) else 0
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
