"""Terraform's resource addresses."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from migrator._hcl.values import unescaped

_NAME = r"[^\W\d][\w-]*"
_KEY = r'\[(?:\d+|"(?:[^"\\\n]|\\.)*")\]'
_MODULE = rf"module\.{_NAME}(?:{_KEY})?"
_PART = re.compile(rf"((?:data\.)?{_NAME}\.{_NAME})({_KEY})?")
_ADDRESS = re.compile(
    rf"(?:(?P<module>{_MODULE}(?:\.{_MODULE})*)\.)?(?P<type>{_NAME})\.(?P<name>{_NAME})(?P<key>{_KEY})?"
)


@dataclass(frozen=True)
class Address:
    """A managed resource or one of its instances; or, with the type `module`, a module call."""

    module: str
    type: str
    name: str
    key: str

    @classmethod
    def parse(cls, text: str) -> "Address":
        match = _ADDRESS.fullmatch(text)
        if not match or match["type"] == "data":
            raise ValueError(f'{text} is not an address such as aws_ecs_service.api or module.app.aws_vpc.main["a"]')
        return cls(match["module"] or "", match["type"], match["name"], match["key"] or "")

    @property
    def local(self) -> str:
        return f"{self.type}.{self.name}"

    @property
    def is_root_resource(self) -> bool:
        """Whether this is a whole resource block of the root module."""
        return not (self.module or self.key or self.type == "module")

    @property
    def calls(self) -> tuple[str, ...]:
        """The names of the module calls that lead to it."""
        return calls_in(parts(self.module))

    @property
    def prefix(self) -> str:
        return f"{self.module}." if self.module else ""

    @property
    def block(self) -> tuple[str, ...]:
        """The kind and labels of its block."""
        return ("module", self.name) if self.type == "module" else ("resource", self.type, self.name)


def contains(outer: str, address: str) -> bool:
    """Whether an address is `outer`, one of its instances, or inside it."""
    return address == outer or address.startswith((f"{outer}[", f"{outer}."))


def containers(address: str) -> list[str]:
    """Each text that `contains` this address, for looking it up in place of trying them all."""
    return [*(address[: match.start()] for match in re.finditer(r"[.\[]", address)), address]


def covers(outer: str, address: str) -> bool:
    """As `contains`, but a module without a key also stands for each of its instances."""
    if contains(outer, address) or not (outer.startswith("module.") and "[" in address):
        return contains(outer, address)
    ours, theirs = parts(outer), parts(address)
    return len(ours) <= len(theirs) and all(
        name == other[0] and key in ("", other[1]) for (name, key), other in zip(ours, theirs, strict=False)
    )


def parts(address: str) -> list[tuple[str, str]]:
    """Each module call and then the resource, as `module.name` or `type.name` with its key in brackets."""
    return _PART.findall(address)


def joined(some: Iterable[tuple[str, str]]) -> str:
    return ".".join(name + key for name, key in some)


def calls_in(some: Iterable[tuple[str, str]]) -> tuple[str, ...]:
    return tuple(name.partition(".")[2] for name, _ in some)


def numbered(stem: str, joiner: str = "_") -> Iterator[str]:
    """Names to try until one is free."""
    return itertools.chain([stem], (f"{stem}{joiner}{number}" for number in itertools.count(2)))


def key_of(brackets: str) -> str | int | None:
    """The key of `[0]` or `["a"]`."""
    text = brackets[1:-1]
    if not text.startswith('"'):
        return int(text) if text else None
    return unescaped(text[1:-1])


def without_keys(address: str) -> str:
    return re.sub(_KEY, "", address)
