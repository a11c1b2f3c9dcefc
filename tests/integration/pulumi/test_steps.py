"""The Pulumi and IAM steps by themselves, with the real Pulumi."""

import json
import time
from pathlib import Path

import pytest
from support import assert_ok, blocker, playbook, spy_on, statuses, step, tree, write
from witnesses import pulumi_state

import migrator
from migrator._owners.pulumi.cli import Pulumi

APP = Path("app")
PLANTED = "planted-secret-value"
PROGRAM = """
    import json
    import pathlib
    import pulumi
    import pulumi_aws as aws

    pathlib.Path("built").touch()
    names = pulumi.Config().get("roles", "a b c").split()
    statement = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}}
    trust, roles = json.dumps({"Version": "2012-10-17", "Statement": [statement]}), []
    for name in names:
        options = pulumi.ResourceOptions(depends_on=roles[-1:])
        note = pulumi.Config().get(f"note_{name}")
        roles.append(aws.iam.Role(name, name=name, assume_role_policy=trust, description=note, opts=options))
    pulumi.export("count", len(names))
    pulumi.export("password", pulumi.Output.secret("planted-secret-value"))
"""


def pulumi(verb, keys=None, **inputs):
    return step(f"pulumi.{verb}", {"pulumi": {"dir": "app", "stack": "dev"}, **inputs}, **keys or {})


@pytest.fixture
def stack(sandbox):
    write(APP / "Pulumi.yaml", "name: app\nruntime: python\noptions: {refresh: always}\n")
    write(APP / "__main__.py", PROGRAM)
    sandbox.pulumi(APP, "stack", "init", "dev")
    return sandbox


@pytest.fixture
def deployed(stack):
    stack.pulumi(APP, "up", "--yes", "--skip-preview")
    (APP / "built").unlink()
    return stack


def roles(sandbox):
    return {each["RoleName"]: each.get("Description") or "" for each in sandbox.client("iam").list_roles()["Roles"]}


def in_state(sandbox):
    return [
        each["id"] for each in pulumi_state(sandbox, APP)["deployment"]["resources"] if each["type"].startswith("aws:")
    ]


def test_config_keeps_the_files_form_and_no_secret_reaches_a_command_line_or_a_report(stack, monkeypatch):
    file = APP / "Pulumi.dev.yaml"
    file.write_bytes(b"\xef\xbb\xbf# M\xc3\xa4h\r\n" + file.read_bytes().replace(b"\n", b"\r\n"))
    values = {
        "plain": "-x: 'y' # ${{ '${{' }} \u00e9",
        "aws:region": "eu-west-1",
        "token": "${{ inputs.token }}",
        "n": 1,
    }
    path = playbook(
        pulumi("config", values=values), step("pause", {"message": "."}), inputs={"token": {"secret": True}}
    )
    log, before = spy_on(monkeypatch, Path("spy").absolute(), "pulumi"), file.read_bytes()
    assert (assert_ok(migrator.plan(path, inputs={"token": PLANTED})).verdict, file.read_bytes()) == ("files", before)

    report = migrator.run(path, inputs={"token": PLANTED})

    after = file.read_bytes()
    assert (after.startswith(before), after.count(b"\n") == after.count(b"\r\n"), bool(log())) == (True, True, True)
    assert PLANTED not in report.to_json() + after.decode() + Path("spy/commands").read_text()
    assert (migrator.run(path, inputs={"token": PLANTED}).verdict, file.read_bytes()) == ("nothing", after)
    shown = json.loads(stack.pulumi(APP, "config", "--json", "--show-secrets").stdout)
    assert {key: each["value"] for key, each in shown.items()} == {
        "app:plain": "-x: 'y' # ${{ \u00e9",
        "aws:region": "eu-west-1",
        "app:token": PLANTED,
        "app:n": "1",
    }


def test_up_makes_only_expected_changes_and_refreshes_nothing(deployed):
    config = pulumi("config", values={"note_a": "A", "note_b": "B"})
    expect = [{"resource": "a", "action": "update", "attributes": ["description"]}]
    path = playbook(config, pulumi("up", expect=expect))
    files = tree()
    assert ("update   Role b  (description)" in blocker(migrator.plan(path)), tree()) == (True, files)
    assert (migrator.run(path).exit_code, roles(deployed)) == (3, {"a": "", "b": "", "c": ""})

    # A refresh would find this, and create it again.
    deployed.client("iam").delete_role(RoleName="c")
    path = playbook(
        config,
        pulumi("up", expect=expect, unrelated="leave"),
        pulumi("outputs"),
        outputs={"n": "${{ steps.pulumi-outputs.outputs.count }}"},
    )
    report = assert_ok(migrator.run(path))

    assert (roles(deployed), report.outputs, report.steps[-1].notes) == (
        {"a": "A", "b": ""},
        {"n": 3},
        ["left out as sensitive: password"],
    )
    assert not any(PLANTED.encode() in content for content in tree(".migrator").values() if content)
    assert "Role b" in blocker(migrator.run(playbook(pulumi("preview"), name="other")))
    assert_ok(migrator.run(playbook(pulumi("refresh", resources="a"), name="a")))
    assert in_state(deployed) == ["a", "b", "c"]
    assert_ok(migrator.run(playbook(pulumi("refresh", resources="c"), name="c")))
    assert in_state(deployed) == ["a", "b"]


def test_release_waits_for_the_program_refuses_a_state_that_moved_and_leaves_all_running(deployed, monkeypatch):
    release = pulumi("release", resources=["a", "b"])
    assert "Did you mean" in blocker(migrator.run(playbook(pulumi("release", resources="aa"))))
    assert "no longer other" in blocker(migrator.run(playbook(pulumi("retain", resources={"a": "other"}))))
    assert "still declares" in blocker(migrator.run(playbook(release)))
    path = playbook(pulumi("config", values={"roles": "c"}), release, pulumi("preview"))
    assert list(statuses(assert_ok(migrator.plan(path))).values()) == ["planned", "planned", "done"]

    def colleague(event):
        if "backed up" in event.message:
            deployed.pulumi(APP, "state", "rename", "urn:pulumi:dev::app::aws:iam/role:Role::c", "d", "--yes")

    assert "changed while it was being edited" in blocker(migrator.run(path, on_event=colleague))
    deployed.pulumi(APP, "state", "rename", "urn:pulumi:dev::app::aws:iam/role:Role::d", "c", "--yes")
    assert in_state(deployed) == ["a", "b", "c"]

    log = spy_on(monkeypatch, Path("spy").absolute(), "pulumi")
    assert_ok(migrator.run(path))
    assert (log().count("pulumi stack import"), in_state(deployed), sorted(roles(deployed))) == (
        1,
        ["c"],
        ["a", "b", "c"],
    )
    backups = list(Path(".migrator").rglob("pulumi-*.json"))
    assert backups and all(each.stat().st_mode & 0o077 == 0 and b"Role::a" in each.read_bytes() for each in backups)
    assert assert_ok(migrator.run(path)).verdict == "nothing"


def test_lock_is_found_in_an_s3_backend(sandbox):
    from migrator._owners.pulumi.locks import lock_holders

    pulumi = Pulumi(None, "", "", {}, Path(), "organization/app/dev", print)
    sandbox.client("s3").create_bucket(Bucket="states")
    assert lock_holders(pulumi, "s3://states/team?region=us-east-1", "app") == []
    sandbox.client("s3").put_object(Bucket="states", Key="team/.pulumi/locks/organization/app/dev/1.json", Body=b"?")
    assert lock_holders(pulumi, "s3://states/team?region=us-east-1", "app")[0].holder == "an unknown holder"


def test_policy_that_can_never_work_is_reported_with_the_missing_action(sandbox):
    def policy(**statement):
        return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})

    iam = sandbox.client("iam")
    iam.create_role(
        RoleName="r",
        AssumeRolePolicyDocument=policy(Action="sts:AssumeRole", Principal={"Service": "ec2.amazonaws.com"}),
    )
    iam.put_role_policy(RoleName="r", PolicyName="p", PolicyDocument=policy(Action="s3:Get*", Resource="*"))

    def check(**inputs):
        return migrator.plan(playbook(step("iam.allows", {"roles": "r", **inputs})))

    assert_ok(check(actions="s3:GetObject", trusts="ec2.amazonaws.com"))
    assert check(roles=["r", "gone"], actions=["s3:GetObject", "s3:PutObject"], trusts="lambda.amazonaws.com").blockers[
        0
    ].details == [
        "r does not trust lambda.amazonaws.com",
        "r lacks s3:PutObject: no policy allows it",
        "gone does not exist",
    ]
    sandbox.faults(denied=["SimulatePrincipalPolicy"])
    assert "denied access to iam:SimulatePrincipalPolicy" in assert_ok(check(actions="s3:PutObject")).warnings[0]


@pytest.mark.parametrize(
    ("inputs", "slept"),
    [
        ({}, [10]),
        ({"changed": False}, []),
        ({"changed": 0}, []),
        ({"changed": 996}, [6]),
        ({"changed": 900}, []),
        ({"duration": "1m"}, [60]),
    ],
)
def test_settling_time_is_skipped_when_iam_did_not_change(inputs, slept, monkeypatch):
    sleeps = []
    monkeypatch.setattr(migrator.Run, "sleep", lambda _, seconds: sleeps.append(seconds))
    monkeypatch.setattr(time, "time", lambda: 1000)
    assert_ok(migrator.run(playbook(step("iam.settle", inputs))))
    assert sleeps == slept


def test_backend_that_a_killed_pulumi_has_left_half_written_has_a_remedy_that_works(sandbox):
    write("cut/Pulumi.yaml", "name: cut\nruntime: python\n")
    sandbox.pulumi(Path("cut"), "stack", "init", "prod")
    (file,) = Path(sandbox.env["PULUMI_BACKEND_URL"].removeprefix("file://")).glob(".pulumi/stacks/cut/prod.json.attrs")
    file.write_text("")
    path = playbook(step("pulumi.outputs", {"pulumi": {"dir": "cut", "stack": "prod"}}))
    assert "Delete the empty `.attrs` file" in blocker(migrator.run(path))
    file.unlink()
    assert_ok(migrator.run(path))
