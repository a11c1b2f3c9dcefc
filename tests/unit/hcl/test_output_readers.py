"""What reads a module's outputs gets only the changing parts that it reads."""

from pathlib import Path

import pytest

from migrator._hcl.module import Module
from migrator._owners.terraform.editor.output_readers import rewire_readers

CHANGING = [("services", "a", "name"), ("services", "a", "containers")]


@pytest.mark.parametrize(
    ("given", "rewired", "asked"),
    [
        ('module.m.services["a"].name', '"x"', ["name"]),
        ('"is-${module.m.services.a.name}"', '"is-x"', ["name"]),
        ("!var.on && module . m.services.a.name == 1", '!var.on && "x" == 1', ["name"]),
        ('module.m.services.a.containers["app"].image', '"x"', ["image"]),
        ('module.m.services["b"].name', None, []),
        ("module.m.services[var.key].group", None, []),
        ("module.m.cluster", None, []),
        ("keys(module.m.services)", None, []),
        ("module.m.services[var.key].name", "local.module_m_services[var.key].name", ["name"]),
        ("[for e in module.m.services : e.name]", "[for e in local.module_m_services : e.name]", ["name"]),
        ("[for e in module.m.services : e]", "[for e in local.module_m_services : e]", ["name", "containers"]),
        ("module.m", "local.module_m", ["name", "containers"]),
    ],
)
def test_reader(given, rewired, asked):
    code = f'module "m" {{\n}}\n\noutput "o" {{\n  value = {given}\n}}\n'
    module, seen = Module(Path(), ".", {Path("main.tf"): code.encode()}), []

    def stand_in(_, keys):
        seen.append(keys[-1])
        return "x"

    edited = list(rewire_readers(module, lambda: module.blocks("module")[0], CHANGING, stand_in))

    assert (module.blocks("output")[0].expression("value"), seen) == (rewired or given, asked)
    assert edited == ([("output.o", "value")] if rewired else [])
