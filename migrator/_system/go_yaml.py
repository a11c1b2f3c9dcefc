"""YAML as Helm and Kubernetes read it: version 1.1, in which `no` is false, with only the types of JSON."""

import json
import re
from functools import cache
from typing import Any

from migrator._errors import BlockedError
from migrator._words import needs_no_quotes

_TAG = "tag:yaml.org,2002:"
_NUMBERS = {
    "int": r"[-+]?(0b[01_]+|0[0-7_]*|[1-9][0-9_]*|0x[0-9a-fA-F_]+)$",
    "float": r"[-+]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d+)?$",
}


@cache
def _loader() -> Any:
    import yaml

    kept = (f"{_TAG}bool", f"{_TAG}null", f"{_TAG}merge")
    resolvers = {
        start: [each for each in found if each[0] in kept]
        for start, found in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }
    loader: Any = type(
        "Loader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {"yaml_implicit_resolvers": resolvers}
    )
    for kind, pattern in _NUMBERS.items():
        loader.add_implicit_resolver(_TAG + kind, re.compile(pattern), list("-+.0123456789"))
    return loader


def load_all(text: str | bytes, name: str) -> list[Any]:
    import yaml

    try:
        return [json.loads(json.dumps(each)) for each in yaml.load_all(text, _loader()) if each is not None]
    except (yaml.YAMLError, TypeError, ValueError) as error:
        # The library's text quotes the line, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        where = f"{name}:{mark.line + 1}:{mark.column + 1}" if mark else name
        raise BlockedError(f"{where}: this is not valid YAML", "Correct it, and run the same command again.") from None


def nodes_of(text: str) -> list[Any]:
    """Each document that is not empty, with the places of its parts."""
    import yaml

    return [each for each in yaml.compose_all(text, yaml.SafeLoader) if each.tag != f"{_TAG}null"]


def dump(data: Any) -> str:
    """Text is in quotes wherever any version of YAML could take it for something else."""
    import yaml

    class Dumper(yaml.SafeDumper):  # type: ignore[misc]
        def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
            super().increase_indent(flow, False)

        def ignore_aliases(self, data: Any) -> bool:
            return True

    def text(dumper: Any, value: str) -> Any:
        is_block = "\n" in value and value.replace("\n", "").isprintable()
        style = "|" if is_block else None if needs_no_quotes(value) else "'" if value.isprintable() else '"'
        return dumper.represent_scalar(f"{_TAG}str", value, style)

    Dumper.add_representer(str, text)
    written = yaml.dump(data, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=1 << 30)
    return str(written[:-4] if written.endswith("\n...\n") else written)
