"""The outputs of module calls that are about to be forgotten."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from migrator._owners.terraform.address import Address, joined, parts
from migrator._owners.terraform.cli import HIDDEN
from migrator._owners.terraform.editor.code_editor import CodeEditor
from migrator._owners.terraform.editor.locator import Locator
from migrator._owners.terraform.editor.module_outputs import ModuleOutputs
from migrator._owners.terraform.state import Instance


class LeavingOutputs:
    """An instance of a module is known by any resource that the state has in it."""

    def __init__(self, editor: CodeEditor, calls: Sequence[str]) -> None:
        self._editor = editor
        self._depths = {each.address: len(parts(call)) for call in calls for each in editor.held(call)}

    @cached_property
    def _before(self) -> Locator:
        return Locator(self._editor.root.tree(), self._editor.state)

    def _module_of(self, address: str) -> str:
        return joined(parts(self._before.now(address))[: self._depths[address]])

    def names(self, inside: Instance) -> list[str]:
        return self._names(self._module_of(inside.address))

    def _names(self, address: str) -> list[str]:
        parsed = Address.parse(address)
        module = self._before.tree.module((*parsed.calls, parsed.name))
        return list(dict.fromkeys(each.labels[0] for each in module.declarations("output"))) if module else []

    @cached_property
    def _outputs(self) -> ModuleOutputs:
        wanted = {each: [(name,) for name in self._names(each)] for each in set(map(self._module_of, self._depths))}
        return ModuleOutputs(self._editor.run, self._editor.root, wanted)

    def value(self, inside: Instance, name: str) -> Any:
        """`HIDDEN` unless it is safe to write into the code."""
        value = self._outputs.value(self._module_of(inside.address), (name,))
        return value if self._outputs.is_safe((name,), value) else HIDDEN
