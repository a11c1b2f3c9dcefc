import json
from pathlib import Path

import pytest
from support import Infra, assert_ok, playbook, tree

import migrator


def code():
    """Every file that people keep, at any depth."""
    ours = (".terraform", ".migrator", "terraform.tfstate", "playbook.yaml", ".manifest.json")
    return {path: text for path, text in tree().items() if text is not None and not any(o in path for o in ours)}


class Shapes(Infra):
    code = staticmethod(code)

    def planned(self, *arguments, folder="infra"):
        """What a colleague's plain plan would do, by address."""
        self.sandbox.terraform(Path(folder), "init")
        lines = self.sandbox.terraform(Path(folder), "plan", "-json", *arguments).stdout.splitlines()
        messages = [*map(json.loads, lines)]
        outputs = [each["outputs"] for each in messages if each["type"] == "outputs"]
        changes = [each["change"] for each in messages if each["type"] == "planned_change"]
        found = {each["resource"]["addr"]: each["action"] for each in changes}
        return found | {name: e["action"] for some in outputs for name, e in some.items() if e["action"] != "noop"}

    def hand_over(self, *steps):
        """Rehearse and run, and see that a plain plan is empty afterwards."""
        self.before = (code(), self.ids())
        path = playbook(*steps)
        files = tree()
        rehearsal = assert_ok(migrator.plan(path))
        assert tree() == files
        data_folder = tree("infra/.terraform")
        report = assert_ok(migrator.run(path))
        assert tree("infra/.terraform") == data_folder
        assert [each.path for each in rehearsal.files] == [each.path for each in report.files]
        assert self.planned() == {}
        return report

    def go_back(self, **options):
        assert_ok(migrator.rollback("playbook.yaml", **options))
        self("init")
        assert (code(), self.ids()) == self.before

    def refused(self, *steps):
        files = code()
        report = migrator.run(playbook(*steps))
        assert (report.exit_code, code()) == (3, files)
        (only,) = report.blockers
        return "\n".join([only.message, *only.details, only.remedy])


@pytest.fixture
def shapes(sandbox):
    return Shapes(sandbox)
