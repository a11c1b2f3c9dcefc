"""Measures what the engine itself costs for each step, on the local store."""

import contextlib
import statistics
import tempfile

from measuring import RUN_WITH_PEAK, peak_megabytes, seconds
from support import playbook, step, write

OWN_STEP = """
    import migrator

    class Idle(migrator.Step):
        number: int

        def observe(self, run):
            return migrator.Needed([migrator.Change("make", str(self.number))], undo={"number": self.number})

        def apply(self, run, needed):
            return {"number": self.number}
"""


def run_of(count):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write("own.py", OWN_STEP)
        playbook(*(step("./own.py:Idle", {"number": number}) for number in range(count)))
        return seconds(RUN_WITH_PEAK), peak_megabytes()


if __name__ == "__main__":
    print("| Steps | Whole command, median of 5 | For each further step | Our peak memory |\n" + "| --- " * 4 + "|")
    start_up = 0
    for steps in (1, 200):
        took, peak = map(statistics.median, zip(*(run_of(steps) for _ in range(5)), strict=True))
        start_up = took if steps == 1 else start_up
        each = f"{1000 * (took - start_up) / (steps - 1):.1f} ms" if steps > 1 else ""
        print(f"| {steps} | {took:.2f} s | {each} | {peak:.0f} MB |")
