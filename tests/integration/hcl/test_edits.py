import json
import random
from pathlib import Path

from migrator._hcl.values import plain_string, to_hcl


def test_any_text_stays_text_for_terraform(sandbox):
    rng = random.Random(0)
    texts = ["".join(rng.choices('$%{}"\\\n\t\r\x01 aé~', k=rng.randrange(8))) for _ in range(500)]
    assert [plain_string(to_hcl(text)) for text in texts] == texts
    Path("main.tf").write_text(f'output "texts" {{\n  value = {to_hcl(texts)}\n}}\n')
    sandbox.terraform(Path(), "apply", "-auto-approve")
    assert json.loads(sandbox.terraform(Path(), "output", "-json", "texts").stdout) == texts
