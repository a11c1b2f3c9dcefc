"""A colleague's upgrade in the middle of a handover is noticed, and the remedy that is printed keeps it."""

import shutil
from pathlib import Path

import pytest
from support import assert_ok, blocker, commit_and_push, git, with_upstream

import migrator
from migrator._handovers.helm.upgrades import REVIEWED
from migrator._system import go_yaml
from migrator.sandbox._examples import PAYMENT_KEY

ROTATED = "made-up-and-rotated"


def colleague_applies(shop, code, greeting="no"):
    """From their own checkout, which has none of the handover's edits."""
    ours = shop.main.read_text()
    shop.main.write_text(code.replace('"no"', f'"{greeting}"'))
    shop("apply", "-auto-approve", f"-var=payment_key={ROTATED}")
    shop.main.write_text(ours)
    shop.note()


def run_with_upgrade_at(shop, step, code, **changes):
    done = []

    def on_event(event):
        if (event.mode, event.step) == ("run", step) and not done:
            done.append(step)
            colleague_applies(shop, code, **changes)

    return migrator.run(shop.playbook(), on_event=on_event)


def assert_argocd_keeps(shop, greeting):
    assert (shop.is_untouched(), shop.is_clean(), shop.helm("list", "--short").stdout) == (True, True, "")
    shop.sync(shop.manifest()["spec"])
    assert (shop.get("configmaps")["data"]["greeting"], shop.secret()["merchant"]) == (greeting, ROTATED)


@pytest.mark.sweep
def test_upgrade_within_a_run_stops_the_state_write_and_the_manifest_is_written_anew(shop):
    shop.install()
    report = run_with_upgrade_at(shop, "shop/apply", shop.main.read_text(), greeting="later")

    said = blocker(report)
    assert "the value greeting has changed\nthe value payments.merchant has changed" in said
    assert "helm_release.storefront" in shop("state", "list").stdout
    assert ROTATED not in report.to_json() and PAYMENT_KEY not in report.to_json()
    assert f"Delete {shop.file}" in said
    shop.file.unlink()
    assert_ok(migrator.run("playbook.yaml"))
    assert_argocd_keeps(shop, "later")


def fresh_clone(remote, monkeypatch, folder):
    """The local state stands for a backend that both clones share."""
    git("clone", "-q", str(remote), str(folder))
    for name in ("kubeconfig", "infra/terraform.tfstate"):
        shutil.copy(name, folder / name)
    shutil.copytree("infra/.terraform", folder / "infra/.terraform", symlinks=True)
    monkeypatch.chdir(folder)


@pytest.mark.sweep
@pytest.mark.parametrize("is_forgotten", [False, True])
def test_rotated_secret_is_noticed_in_a_fresh_clone(shop, monkeypatch, tmp_path_factory, is_forgotten):
    shop.install()
    code, ignored = shop.main.read_text(), [".terraform", "*.tfstate*", "kubeconfig"]
    remote = with_upstream(tmp_path_factory.mktemp("remote"), ignored)
    assert migrator.run("playbook.yaml").exit_code == 4
    colleague_applies(shop, code)
    commit_and_push()
    if is_forgotten:
        shop("apply", "-auto-approve")
    fresh_clone(remote, monkeypatch, tmp_path_factory.mktemp("clone"))

    said = blocker(migrator.run("playbook.yaml"))

    assert "payments.merchant has changed, and the manifest has a placeholder" in said
    assert (said == blocker(migrator.plan("playbook.yaml")), "Delete" in said) == (True, not is_forgotten)
    if is_forgotten:
        assert f'`{REVIEWED}: "2"`' in said
        manifest = shop.manifest()
        manifest["metadata"]["annotations"] = {REVIEWED: "2"}
        shop.file.write_text(go_yaml.dump(manifest))
    else:
        shop.file.unlink()
        assert_ok(migrator.prepare("playbook.yaml"))
    commit_and_push()
    fresh_clone(remote, monkeypatch, tmp_path_factory.mktemp("clone"))
    assert_ok(migrator.run("playbook.yaml"))
    assert_argocd_keeps(shop, "no")


@pytest.mark.sweep
def test_upgrade_after_the_state_write_keeps_helms_records(shop):
    shop.install()

    def on_event(event):
        if (event.mode, event.step) == ("run", "shop/retire") and "REVISION: 1" in shop.helm(
            "status", "storefront"
        ).stdout:
            changes = f"--set=largestUpload=10000000,greeting=later,payments.merchant={ROTATED}"
            assert shop.helm("upgrade", "storefront", "./chart", "--reuse-values", "--wait", changes).returncode == 0
            shop.note()

    said = blocker(migrator.run(shop.playbook(), on_event=on_event))

    assert ("from revision 1 to 2" in said, shop.helm("list", "--short").stdout) == (True, "storefront\n")
    text = shop.file.read_text().replace("'no'", "later")
    shop.file.write_text(text.replace("metadata:\n", f'metadata:\n  annotations: {{{REVIEWED}: "2"}}\n', 1))
    assert_ok(migrator.run("playbook.yaml"))
    assert_argocd_keeps(shop, "later")


@pytest.mark.sweep
def test_run_whose_manifest_was_written_anew_rolls_back(shop):
    shop.install()
    code = shop.main.read_text()
    assert run_with_upgrade_at(shop, "shop/apply", code).exit_code == 3
    shop.file.unlink()
    assert_ok(migrator.run("playbook.yaml"))

    assert_ok(migrator.rollback("playbook.yaml"))

    assert (shop.applications(), shop.is_untouched(), shop.main.read_text()) == ({}, True, code)
    assert not Path("apps").exists()
    assert shop("plan", "-detailed-exitcode", f"-var=payment_key={ROTATED}", check=False).returncode == 0
