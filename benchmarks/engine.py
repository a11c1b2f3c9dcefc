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
    print(
        "| Steps | Whole command, median of 5 | For each step, with start-up | Our peak memory |\n" + "| --- " * 4 + "|"
    )
    for steps in (200, 1000):
        took, peak = map(statistics.median, zip(*(run_of(steps) for _ in range(5)), strict=True))
        print(f"| {steps} | {took:.2f} s | {1000 * took / steps:.1f} ms | {peak:.0f} MB |")
