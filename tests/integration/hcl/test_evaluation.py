"""What the code alone says of a value."""

import json
import random
import subprocess
from pathlib import Path

from hcl_evaluation_data import VARIABLES, value


def condition(rng, depth):
    if not depth:
        return rng.choice(
            ["var.yes", "var.no", "true", "length(var.list) == 0", "var.given + 1 > 2", "[true, false][1]"]
        )
    a, b, c = (condition(rng, rng.randrange(depth)) for _ in range(3))
    forms = [f"{a} && {b}", f"{a} || {b}", f"!({a})", f"!var.no && {a}", f"({a}) != ({b})", f"{a} ? {b} : {c}"]
    return rng.choice(
        [*forms, f"try({{ a = {a} }}.b, {b})", f"contains([{a}], {b})", f'lookup({{ k = {a} }}, "k", {b})']
    )


def test_conditions_come_out_as_terraform_works_them_out(sandbox):
    rng = random.Random(14)
    expressions = [condition(rng, 4) for _ in range(300)]
    Path("main.tf").write_text(VARIABLES + "locals {\n all = [\n" + ",\n".join(expressions) + "\n]\n}\n")
    command = ["terraform", "console", "-var=required=1"]
    printed = subprocess.run(command, input="jsonencode(local.all)", capture_output=True, text=True, check=True).stdout
    assert [*map(value, expressions)] == json.loads(json.loads(printed))
