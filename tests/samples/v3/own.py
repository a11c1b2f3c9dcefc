from pathlib import Path

import migrator


class Probe(migrator.Check):
    def observe(self, run):
        return migrator.Done("it holds") if Path("ready").exists() else migrator.Unchecked("the probe is missing")
