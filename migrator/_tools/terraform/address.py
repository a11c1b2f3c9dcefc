"""Terraform's resource addresses."""

import re
from dataclasses import dataclass

_NAME = r"[^\W\d][\w-]*"
_KEY = r'\[(?:\d+|"(?:[^"\\\n]|\\.)*")\]'
_MODULE = rf"module\.{_NAME}(?:{_KEY})?"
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
    def block(self) -> tuple[str, ...]:
        """The kind and labels of its block."""
        return ("module", self.name) if self.type == "module" else ("resource", self.type, self.name)


def contains(outer: str, address: str) -> bool:
    """Whether an address is `outer`, one of its instances, or inside it."""
    return address == outer or address.startswith((f"{outer}[", f"{outer}."))


def without_keys(address: str) -> str:
    return re.sub(_KEY, "", address)
