"""Whether a value looks secret: by its shape, its own key, the keys above it, or the settings in its text."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from migrator._secrets import looks_secret, secret_name, strings_in
from migrator._system import go_yaml
from migrator._system.kubernetes_objects import Field, leaves, value_at
from migrator.sdk import BlockedError

# These patterns are for keys in snake case. The keys below the first kind are the user's own, and say nothing.
_ALL_SECRET = re.compile(
    r"(^|_)(secure|sensitive)_|(^|_)string_data$|(^|_)secrets?_(env|envs|vars|data|values|files)(_|$)"
    r"|(^|_)(env|render)_secrets?$"
)
_HOLDS_SECRETS = re.compile(
    r"^secrets?_|(^|_)(secrets?|secure|sensitive|credentials?|creds|passwords?|tokens?|authorization"
    r"|(api|private|access|signing|encryption|ssh)_?keys?)$"
)
_REFERENCE = re.compile(
    r"(^|_)(existing|external|sealed)_(\w+_)?secrets?(_|$)|(^|_)(pull|from)_secrets?$|_(refs?|from)$"
    r"|(^|_)secrets?_(names?|mounts?|stores?|providers?|keys|template)(_|$)|(^|_)service_account_token$"
)
_DESCRIPTION = re.compile(r"names?|namespace|type|kind|(mount_|sub_)?path|default_mode|refresh_interval")
_KUBERNETES_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?")
_LOOKED_UP = re.compile(r"\$\{[\w.:-]+\}|\$[A-Z_][A-Z0-9_]*|\$__\w+\{[^}]*\}|\{\{[^{}\"']*\}\}")
_SECRET_NUMBER = re.compile(r"(?i)(password|passwd|secret|token|(?<![a-z])pin)$")
# A line of a config file, unless its value is looked up.
_SETTING = re.compile(r"""(?m)^[ \t-]*([\w.-]+)[: \t]+["']?[^\s"'${]""")
_SECTION = re.compile(r"\s*\[+([^\]]+)\]+\s*")
_LINE = re.compile(r"""([ \t-]*)(?:["']?([\w.-]+)["']?[ \t]*(?:[:=]|(?=\{\s*$)))?(.*)""")


def seems_secret(values: Any, path: Field) -> bool:
    value, name = value_at(values, path), _name_of(values, path)
    if value in (None, "") or isinstance(value, bool):
        return False
    if _is_under_secret_key(values, path) and not _LOOKED_UP.fullmatch(str(value)):
        return True
    if not isinstance(value, str):
        return bool(_SECRET_NUMBER.search(name))
    is_address = re.fullmatch(r"https?://[^\s?@]*", value) and not re.search("(?i)hook", name)
    is_name = _is_reference(name) and _KUBERNETES_NAME.fullmatch(value)
    earlier = value_at(values, path[:-1])[: path[-1]] if isinstance(path[-1], int) else []
    return looks_secret(value, "" if is_address or is_name else name, [*strings_in(earlier)]) or _holds_secret(value)


def is_password(path: Field) -> bool:
    """Whether its own key leaves no doubt, even if the value is also the name of something."""
    return bool(re.search(r"(?i)(password|passwd|passphrase)$", str(path[-1])))


def _snake_case(key: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", key).lower()).strip("_")


def _is_reference(key: str) -> bool:
    # In capitals it is a variable, which only shares the words.
    return not key.isupper() and bool(_REFERENCE.search(_snake_case(key)))


def _name_of(values: Any, path: Field) -> str:
    """That of `{name: DB_PASSWORD, value: …}` is DB_PASSWORD, and that of `headerValue1` is in `headerName1`."""
    at = max((index for index, part in enumerate(path) if isinstance(part, str)), default=None)
    if at is None:
        return ""
    key, beside = str(path[at]), value_at(values, path[:at])
    others = ("name", "key", "header") if key in ("value", "values") else (key.replace("Value", "Name"),)
    given = next((beside[each] for each in others if each != key and isinstance(beside.get(each), str)), "")
    return given if given and (key == "value" or secret_name(given)) else key


def _is_under_secret_key(values: Any, path: Field) -> bool:
    holder = value_at(values, path[:-1])
    if path[-3:-1] and path[-2] == "data" and value_at(values, (*path[:-2], "kind")) == "Secret":
        return True
    # Such as an item of `env`, or a volume's `secret`.
    is_item = len(path) > 1 and isinstance(path[-2], int)
    names_a_secret = isinstance(holder, dict) and any(map(_is_reference, holder))
    if path[-1] == "key" and (names_a_secret or (is_item and {"name", "path", "value"} & holder.keys())):
        return False
    keys = [part for part in path if isinstance(part, str)]
    # The items of a list stand under its key, as a map's values do.
    return _says_secret([*keys, ""] if isinstance(path[-1], int) else keys, is_item)


def _says_secret(keys: Sequence[str], is_item: bool) -> bool:
    """Whether one of the keys above the last marks a secret, and none below it makes that a mere reference."""
    for at, key in enumerate(keys[:-1]):
        words, below = _snake_case(key), keys[at + 1 :]
        if _is_reference(key) or not (_ALL_SECRET.search(words) or _HOLDS_SECRETS.search(words)):
            continue
        if _ALL_SECRET.search(words) and len(below) == 1 and not is_item:
            return True
        describes = _DESCRIPTION.fullmatch(_snake_case(below[-1])) or {"annotations", "labels"} & {*below[:-1]}
        if not (describes or any(map(_is_reference, below))):
            return True
    return False


def _holds_secret(text: str) -> bool:
    """For a value that is a config file of its own."""
    if not re.search(r"\s|^[{\[]", text):
        return False
    if any(secret_name(key) and not _is_reference(key) for key in _SETTING.findall(text)):
        return True
    with suppress(BlockedError):
        for document in (each for each in go_yaml.load_all(text, "") if isinstance(each, dict | list)):
            found = (path for path, value in leaves(document) if not _LOOKED_UP.fullmatch(str(value)))
            if any(seems_secret(document, path) for path in found):
                return True
    return any(_says_secret(keys, is_item) for keys, is_item in _settings(text))


def _settings(text: str) -> Iterator[tuple[list[str], bool]]:
    """The keys that lead to each value, by sections and indentation: for INI, TOML, and YAML with templates in it."""
    section: list[str] = []
    above: list[tuple[int, str]] = []
    for line in text.splitlines():
        if header := _SECTION.fullmatch(line):
            section, above = re.findall(r"[\w-]+", header[1]), []
        elif (parts := _LINE.fullmatch(line)) and line.strip() and not line.lstrip().startswith(("#", ";", "{{")):
            indent, key, value = len(parts[1]), parts[2] or "", parts[3].strip().strip("\"',")
            above = [each for each in above if each[0] < indent]
            keys = [*section, *(name for _, name in above), *key.split(".")]
            if value.strip("{}[]|>-") and value not in ("true", "false") and not _LOOKED_UP.fullmatch(value):
                yield keys, "-" in parts[1]
            above.append((indent, key))
