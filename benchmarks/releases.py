"""Hands one Helm release, and then twenty, to the real Argo CD. Linux only."""

import contextlib
import os
import shutil
import tempfile
from collections import Counter
from datetime import datetime
from pathlib import Path

from measuring import RUN_WITH_PEAK, peak_megabytes, seconds
from support import playbook, step, write

from migrator.sandbox import Sandbox
from migrator.sandbox._argocd import ARGO, ArgoCd
from migrator.sandbox._examples import copy_helm_example


def measure(sandbox, argocd, count):
    copy_helm_example(sandbox, argocd, Path(), namespace := f"shop{count}")
    code = Path("infra/main.tf").read_text().partition("output")[0]
    names = f'count = {count}\n  name = "{namespace}-${{count.index}}"'
    write("infra/main.tf", code.replace('name             = "storefront"', names))
    sandbox.terraform(Path("infra"), "init")
    sandbox.terraform(Path("infra"), "apply", "-auto-approve")
    playbook(
        step("helm-to-argocd", {"terraform": "infra", "release": "helm_release.storefront", "application": "apps"})
    )
    real, log = shutil.which("terraform", path=sandbox.env["PATH"]), Path("calls").absolute()
    write("spy/terraform", f'#!/bin/sh\necho $1 >> {log}\nexec {real} "$@"\n').chmod(0o755)
    path = os.pathsep.join([str(log.with_name("spy")), sandbox.env["PATH"]])
    whole = seconds(RUN_WITH_PEAK, env=sandbox.env | {"PATH": path})
    found = argocd.cluster.call("GET", f"{ARGO}/applications")["items"]
    syncs = [
        each["status"]["operationState"] for each in found if each["spec"]["destination"]["namespace"] == namespace
    ]
    assert [each["phase"] for each in syncs] == ["Succeeded"] * count
    spans = [[datetime.fromisoformat(each[end]) for end in ("startedAt", "finishedAt")] for each in syncs]
    at_once = max(sum(start <= moment < end for start, end in spans) for moment, _ in spans)
    span = (max(end for _, end in spans) - min(start for start, _ in spans)).seconds
    calls = ", ".join(f"{number} {name}" for name, number in Counter(log.read_text().split()).items())
    print(f"| {count} | {calls} | {whole:.0f} s | {span} s | {max(at_once, 1)} | {peak_megabytes():.0f} MB |")


if __name__ == "__main__":
    print("| Releases | Terraform's commands | Whole run | First sync to last | Syncs at once | Our peak memory |")
    print("| --- " * 6 + "|")
    with Sandbox() as cloud, ArgoCd() as servers:
        for releases in (1, 20):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                measure(cloud, servers, releases)
