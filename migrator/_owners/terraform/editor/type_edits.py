"""Where the edits differ by resource type. The table of types names a subclass for each type that has one."""

from collections.abc import Mapping, Sequence
from functools import cache
from pkgutil import resolve_name
from typing import Any

from migrator._hcl.module import Module
from migrator._owners.terraform.address import Address
from migrator._owners.terraform.editor.code_editor import CodeEditor, NotByInputs
from migrator._resources.types import resource_type


class TypeEdits:
    def has_switches(self, module: Module) -> bool:
        """Whether the module has inputs for `ignore_by_inputs`."""
        return False

    def ignore_by_inputs(self, editor: CodeEditor, address: str, names: Sequence[str]) -> None:
        raise NotByInputs("`ignore_changes` cannot come from one")

    def switch_off(self, editor: CodeEditor, addresses: Sequence[str]) -> dict[str, list[str]]:
        """Forget resources of one module call by its inputs. Returns the rewired arguments, by their blocks."""
        raise NotByInputs(f"none is known to switch off a {Address.parse(addresses[0]).type}")

    def prefers_inputs(self, values: Mapping[str, Any]) -> bool:
        """Whether these are set by a module's inputs even where its code could be edited."""
        return False

    def after_set(self, editor: CodeEditor, address: str, values: Mapping[str, Any], is_update: bool) -> None:
        """`is_update`: the state has other values."""


@cache
def edits_for(kind: str) -> TypeEdits:
    name = resource_type(kind).terraform_edits
    found: TypeEdits = resolve_name(name)() if name else TypeEdits()
    return found


def edits_at(address: str) -> TypeEdits:
    return edits_for(Address.parse(address).type)
