"""Finds the blocks that depend on a resource's values."""

from collections.abc import Collection

from migrator._hcl.gathered_local import is_gathering
from migrator._hcl.module import Module
from migrator._hcl.references import Reference


def owner(reference: Reference) -> str:
    """The address of what a reference feeds: a resource, `data.`, `module.`, `output.` or `local.` something."""
    block = reference.block
    if block.kind == "locals":
        return f"local.{reference.argument}"
    return ".".join(block.labels if block.kind == "resource" else (block.kind, *block.labels))


def dependents(module: Module, address: str, attributes: Collection[str] | None = None) -> set[str]:
    """The resources, modules and outputs that read these attributes, directly or through locals and data sources."""
    found: set[str] = set()
    queue = [(address, attributes)]
    while queue:
        source, wanted = queue.pop()
        for reference in module.references(source):
            relevant = wanted is None or reference.attribute in ("", *wanted)
            if not relevant or reference.block.kind in ("import", "moved", "removed"):
                continue
            name = owner(reference)
            if reference.argument != "depends_on" and name not in found:
                found.add(name)
                if name.startswith(("local.", "data.", "module.")):
                    queue.append((name, wanted if is_gathering(reference) else None))
    return {name for name in found if not name.startswith(("local.", "data."))}
