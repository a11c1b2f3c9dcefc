"""The example from start to end, with the real Terraform and Pulumi."""

import shutil
from pathlib import Path

import pytest
from support import assert_ok, blocker, commit_and_push, edited, git, group_handover, statuses, tree, with_upstream
from witnesses import PROGRAM, Reachability, assert_both_tools_are_content, canaries, canary_groups, groups, rules, up

import migrator
from migrator.sandbox._examples import (
    BROKEN_CANARY,
    build_group_conflict,
    copy_example,
    drop_from_program,
    retain_in_program,
)


def pauses_at(path, step_id):
    report = migrator.run(path)
    assert (report.exit_code, report.blockers[0].step) == (4, f"sg/{step_id}"), report.blockers
    return report


def lag_until_a_repair(sandbox, names):
    """The lag ends with the first repair, so that no test depends on the machine's speed."""
    sandbox.faults(iam_lag=3600, lagging_canaries=names)
    return lambda event: sandbox.faults(iam_lag=0) if ".repair/" in event.step else None


def writes_to(sandbox, service, since):
    return [call.operation for call in sandbox.requests()[since:] if call.writes and call.service == service]


def test_adopt_changes_no_group_and_no_rule_and_repairs_only_the_broken_canary(estate, sandbox):
    estate()
    path, calls = group_handover(), len(sandbox.requests())
    before, group, ids = rules(sandbox), canary_groups(sandbox), {n: c["Id"] for n, c in canaries(sandbox).items()}
    backend = Path(sandbox.env["PULUMI_BACKEND_URL"].removeprefix("file://"))
    files, stacks = tree(), tree(backend)

    rehearsal = assert_ok(migrator.plan(path))

    assert (tree(), tree(backend), [call for call in sandbox.requests()[calls:] if call.writes]) == (files, stacks, [])
    assert ("delete", f"canary {BROKEN_CANARY}") in [(c.action, c.target) for s in rehearsal.steps for c in s.changes]
    assert [entry.step for entry in rehearsal.runbook] == [s.id for s in rehearsal.steps if s.status != "skipped"]

    assert "SecurityGroup canaries (monitoring/__main__.py:8)" in blocker(pauses_at(path, "await-retained"))
    retain_in_program(Path())
    assert 'pulumi.Config().require("securityGroupId")' in blocker(pauses_at(path, "await-dropped"))
    drop_from_program(Path())
    report = assert_ok(migrator.run(path, on_event=lag_until_a_repair(sandbox, [BROKEN_CANARY])))

    assert statuses(report)["sg/up.repair/delete"] == "done"
    assert_both_tools_are_content(sandbox)
    assert (rules(sandbox), canary_groups(sandbox), writes_to(sandbox, "ec2", calls)) == (before, group, [])
    assert [name for name, canary in canaries(sandbox).items() if canary["Id"] != ids[name]] == [BROKEN_CANARY]
    assert writes_to(sandbox, "synthetics", calls) == ["DeleteCanary", "CreateCanary"] * 2 + ["StartCanary"]
    assert "sg-" not in Path("infra/services.tf").read_text() + Path("infra/canaries.tf").read_text()
    assert assert_ok(migrator.run(path)).verdict == "nothing"

    # The manifest is enough for a clone without the checkpoint to find nothing left to do.
    shutil.rmtree(".migrator")
    assert assert_ok(migrator.run(path)).verdict == "nothing"


@pytest.mark.sweep
def test_replace_never_shuts_a_canary_out(sandbox, monkeypatch):
    copy_example("security-group-to-terraform", Path())
    # A person has started this one, so the provider's update leaves it stopped.
    source = PROGRAM / "canaries.py"
    source.write_text(source.read_text().replace("start_canary=True", 'start_canary=journey != "browse"'))
    build_group_conflict(sandbox, Path())
    sandbox.client("synthetics").start_canary(Name="browse")
    path, (old,) = group_handover(strategy="replace"), canary_groups(sandbox)
    sandbox.faults(interface_linger=3600)

    with Reachability(sandbox).watching(monkeypatch) as watch:
        first = pauses_at(path, "await-retained")
        assert next(s.notes for s in first.steps if s.id == "sg/apply") == ["1 to add, 6 to change, 0 to destroy"]
        retain_in_program(Path())
        pauses_at(path, "await-dropped")
        drop_from_program(Path())
        with edited(PROGRAM / "canaries.py", "[group_id]", f"[group_id, '{groups(sandbox)['cart']}']"):
            assert "changes more of these than the group's id" in blocker(migrator.run(path))
        late = {"IpProtocol": "tcp", "FromPort": 1, "ToPort": 1, "UserIdGroupPairs": [{"GroupId": old}]}
        sandbox.client("ec2").authorize_security_group_ingress(GroupId=groups(sandbox)["cart"], IpPermissions=[late])
        assert "lacks ingress tcp 1 sg-" in blocker(migrator.run(path))
        sandbox.client("ec2").revoke_security_group_ingress(GroupId=groups(sandbox)["cart"], IpPermissions=[late])
        sandbox.faults(canary_errors={"search": "Internal failure"}, iam_lag=0)
        assert "ROLLBACK_COMPLETE: Internal failure" in blocker(migrator.run(path))
        sandbox.faults(canary_errors={})
        # AWS takes back the move of `search` again, now for lag, and Pulumi does not notice.
        waiting = migrator.run(path, on_event=lag_until_a_repair(sandbox, ["search"]))
        assert statuses(waiting)["sg/up.repair/refresh"] == "done"
        assert (waiting.exit_code, "AWS Lambda VPC ENI" in blocker(waiting)) == (4, True)
        sandbox.faults(interface_linger=0)
        assert_ok(migrator.run(path))

    assert (watch.shut_out, watch.writes > 20) == ([], True)
    assert_both_tools_are_content(sandbox)
    (new,) = canary_groups(sandbox)
    assert {new} == {c["VpcConfig"]["SecurityGroupIds"][0] for c in canaries(sandbox).values()} != {old}
    assert old not in str(rules(sandbox)) + Path("infra/services.tf").read_text()
    shutil.rmtree(".migrator")
    assert assert_ok(migrator.run(path)).verdict == "nothing"

    # The witness can see what it looks for.
    rule = next(
        key for key, each in rules(sandbox).items() if each.get("ReferencedGroupInfo", {}).get("GroupId") == new
    )
    sandbox.client("ec2").revoke_security_group_ingress(
        GroupId=rules(sandbox)[rule]["GroupId"], SecurityGroupRuleIds=[rule]
    )
    assert len(watch.look()) == 5


@pytest.mark.sweep
@pytest.mark.parametrize("strategy", ["adopt", "replace"])
def test_group_survives_the_old_and_then_the_new_program_at_every_pause(strategy, estate, sandbox, tmp_path_factory):
    estate(broken_canary=False)
    path, main = group_handover(strategy=strategy), PROGRAM / "__main__.py"
    with_upstream(tmp_path_factory.mktemp("upstream"), ignored=["*.tfstate*", ".terraform/"])
    sandbox.faults(interface_linger=3600)
    original, watch = main.read_text(), Reachability(sandbox)
    retain_in_program(Path())
    retaining = main.read_text()
    drop_from_program(Path())
    dropping = main.read_text()
    main.write_text(original)

    def colleagues_run(*programs):
        current, before = main.read_text(), canary_groups(sandbox)
        for program in programs:
            main.write_text(program)
            up(sandbox, check=True)
            assert (canary_groups(sandbox), watch.look()) == (before, [])
        main.write_text(current)

    first = pauses_at(path, "apply")
    assert "retain_on_delete=True" in "".join(first.warnings)
    colleagues_run(original, retaining, original)
    commit_and_push()

    pauses_at(path, "await-retained")
    colleagues_run(original)
    # With the mark cleared, only the missing config keeps a program that drops the group from deleting it.
    main.write_text(dropping)
    assert "Missing required configuration" in up(sandbox).stdout
    assert "do not merge this yet" in blocker(pauses_at(path, "await-retained"))
    main.write_text(retaining)
    assert "monitoring/__main__.py" in pauses_at(path, "await-retained").blockers[0].details
    colleagues_run(original, retaining)
    commit_and_push()

    pauses_at(path, "await-dropped")
    colleagues_run(retaining)
    main.write_text(dropping)
    assert "not the same on origin/trunk" in blocker(pauses_at(path, "await-dropped"))
    colleagues_run(retaining, dropping)
    commit_and_push()

    if strategy == "replace":
        pauses_at(path, "wait")
        colleagues_run(retaining, dropping)
        sandbox.faults(interface_linger=0)
        pauses_at(path, "apply-close")
        colleagues_run(retaining, dropping)
        commit_and_push()

    assert_ok(migrator.run(path))
    assert_both_tools_are_content(sandbox)
    assert (len(canary_groups(sandbox)), watch.look(), git("status", "--porcelain")) == (1, [], "")
