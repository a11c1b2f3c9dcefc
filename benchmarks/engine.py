"""Measures the CPU time that the engine itself takes, on the local store, and how that grows with the steps."""

import contextlib
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import MIGRATE_WITH_PEAK, peak_megabytes
from support import playbook, step, write

OWN_STEPS = """
    import pathlib
    import migrator

    class Idle(migrator.Step):
        number: int

        def observe(self, run):
            return migrator.Needed([migrator.Change("make", str(self.number))], undo={"number": self.number})

        def apply(self, run, needed):
            return {"number": self.number}

        def undo(self, run, record):
            pass

    class Ready(migrator.Check):
        last: bool

        def observe(self, run):
            is_ready = not self.last or pathlib.Path("ready").exists()
            return migrator.Done("ready") if is_ready else migrator.Blocked("not ready")
"""
# In this order, each with its exit code. The run is blocked at its last step, which then holds.
COMMANDS = {
    "plan": (["plan"], 0),
    "run": (["run", "--yes"], 3),
    "resume": (["run", "--yes"], 0),
    "rollback": (["rollback", "--yes"], 0),
}
SIZES = (2, 200, 2000)


def cpu_seconds(arguments, exit_code):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    finished = subprocess.run([*MIGRATE_WITH_PEAK, *arguments, "playbook.yaml"], capture_output=True, text=True)
    assert finished.returncode == exit_code, finished.stdout + finished.stderr
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def commands_on(count):
    """Every tenth step is a check, and the others make a change."""
    steps = [
        step("./own.py:Idle", {"number": number}) if number % 10 else step("./own.py:Ready", {"last": False})
        for number in range(1, count)
    ]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write("own.py", OWN_STEPS)
        playbook(*steps, step("./own.py:Ready", {"last": True}))
        measured = {}
        for name, command in COMMANDS.items():
            if name == "resume":
                Path("ready").touch()
            measured[name] = cpu_seconds(*command), peak_megabytes()
        return measured


if __name__ == "__main__":
    rounds = int(sys.argv[1]) if sys.argv[1:] else 5
    taken = [{size: commands_on(size) for size in SIZES} for _ in range(rounds)]
    print(f"CPU time, median of {rounds}\n")
    print("| Command | 2 steps | 200 | 2,000 | 2,000 against 200 | The same, less start-up | Our peak memory |")
    print("| --- " * 7 + "|")
    for name in COMMANDS:
        start_up, few, many = (statistics.median(each[size][name][0] for each in taken) for size in SIZES)
        peak = max(each[SIZES[-1]][name][1] for each in taken)
        growth = f"{many / few:.1f} | {(many - start_up) / (few - start_up):.1f}"
        print(f"| `{name}` | {start_up:.2f} s | {few:.2f} s | {many:.2f} s | {growth} | {peak:.0f} MB |")
