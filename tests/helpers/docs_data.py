import re

from support import PROJECT


def examples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (PROJECT / page).read_text(), re.DOTALL)
    assert found
    return found
