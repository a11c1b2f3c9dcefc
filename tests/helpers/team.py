"""A repository with pull requests, whose jobs each run the action's own scripts in a fresh, shallow clone."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from ruamel.yaml import YAML
from support import PROJECT, commit_and_push, git, with_upstream

ACTION = YAML(typ="safe").load(PROJECT / "action.yml")


class Team:
    """The current folder is a developer's checkout."""

    def __init__(self, github, folder):
        self._github, self._folder = github, folder
        (folder / "upstream").mkdir()
        self._remote = with_upstream(folder / "upstream", ignored=[".terraform/"])
        self._artifacts = {}
        self.pull = 0

    def open_pull(self):
        self._branch = f"change-{self.pull + 1}"
        commit_and_push(self._branch)
        self.pull = self._github.open_pull(git("rev-parse", "HEAD").strip())

    def merge(self):
        git("commit", "-q", "--amend", "-m", "Squashed")
        git("push", "-q", "origin", "HEAD:trunk")
        self._github.merge(self.pull, git("rev-parse", "HEAD").strip())
        self._branch = "trunk"

    def take_patch(self):
        git("apply", str(Path(self.outputs["folder"]) / "edits.patch"))

    def comment(self, index=0):
        return self._github.bodies(self.pull)[index]

    def job(self, command, **inputs):
        """Returns the report. What the action's other steps would do with artifacts is done here."""
        temporary = Path(tempfile.mkdtemp(dir=self._folder))
        (temporary / "migrator").symlink_to(sys.prefix)
        git("clone", "-q", "--depth=1", "--branch", self._branch, f"file://{self._remote}", "checkout", cwd=temporary)
        commit = git("rev-parse", "HEAD", cwd=temporary / "checkout").strip()
        self._runner = {"CI": "true", "RUNNER_TEMP": str(temporary), "GITHUB_SHA": commit}
        self._runner["GITHUB_REF"] = "refs/heads/trunk" if self._branch == "trunk" else f"refs/pull/{self.pull}/merge"
        self._runner["GITHUB_EVENT_NAME"] = "push" if self._branch == "trunk" else "pull_request"
        given = {name: each.get("default") for name, each in ACTION["inputs"].items()}
        given |= {"command": command, "playbook": "playbook.yaml", "token": "workflow-token"} | inputs
        self._values = {f"inputs.{name}": value for name, value in given.items()}
        if command == "run":
            found = self._step("review")
            shutil.copytree(self._artifacts[int(found["run-id"]), found["artifact"]], temporary / "migrator-reviewed")
        self.outputs = self._step("migrate", must_pass=False)
        if command == "status":
            return None
        run = {"id": len(self._artifacts) + 1, "head_sha": commit}
        self._artifacts[run["id"], self.outputs["artifact"]] = self.outputs["folder"]
        self._github.add_artifact(self.outputs["artifact"], run)
        self._step("Comment")
        return json.loads(Path(self.outputs["report"]).read_text())

    def _step(self, name, must_pass=True):
        (step,) = [each for each in ACTION["runs"]["steps"] if name in (each.get("id"), each.get("name"))]
        temporary = Path(self._runner["RUNNER_TEMP"])
        variables = {k: re.sub(r"\$\{\{ (.*?) }}", lambda m: self._values[m[1]], v) for k, v in step["env"].items()}
        (file := temporary / f"{name}.outputs").touch()
        variables = os.environ | self._runner | variables | {"GITHUB_OUTPUT": str(file)}
        result = subprocess.run(
            ["bash", "-e", "-c", step["run"]], cwd=temporary / "checkout", env=variables, capture_output=True, text=True
        )
        outputs = dict(line.split("=", 1) for line in file.read_text().splitlines())
        fails = not must_pass and outputs.get("exit-code", "0") not in ("0", "4")
        assert (bool(result.returncode), "Traceback" in result.stderr) == (fails, False), result.stderr
        self._values |= {f"steps.{name}.outputs.{key}": value for key, value in outputs.items()}
        return outputs
