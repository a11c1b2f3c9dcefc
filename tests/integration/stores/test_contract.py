"""What both stores promise, and what is S3's alone."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import MIGRATE, assert_ok, blocker, migrate, playbook, shell, step, wait_until, write

import migrator
from migrator._api.stores import open_store
from migrator._stores import shared

S3 = "s3://runs/team"
LEASE = {"Bucket": "runs", "Key": "team/test/default/lock"}


@pytest.fixture
def s3(sandbox):
    sandbox.client("s3").create_bucket(Bucket="runs")
    return sandbox.client("s3")


@pytest.fixture(params=["folder", "s3"])
def address(request, tmp_path):
    if request.param == "s3":
        request.getfixturevalue("s3")
    return S3 if request.param == "s3" else str(tmp_path / "store")


def opened(address, machine="one"):
    return open_store(address, Path.cwd(), Path(machine).absolute(), "test", None)


def test_write_is_conditional_on_the_version_read(address):
    store = opened(address)
    assert store.read() is None
    with store.locked():
        first = store.write(b"1", None)
        second = store.write(b"2", first)
        for stale in (None, first):
            with pytest.raises(migrator.LockedError, match="changed while"):
                store.write(b"3", stale)
    assert opened(address, "two").read() == (b"2", second)


def test_write_whose_answer_never_came_does_not_lock_its_writer_out(address, monkeypatch):
    store = opened(address)
    with store.locked():
        version, replace = store.write(b"1", None), store._replace
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(store, "_replace", lambda *arguments: replace(*arguments) and signal_now())
            store.write(b"2", version)
        store.write(b"3", version)
    assert store.read()[0] == b"3"


def signal_now():
    raise KeyboardInterrupt


def test_backups_come_back_whatever_their_names(address):
    store = opened(address)
    with store.locked():
        paths = {name: store.back_up(name, name.encode()) for name in ("a/b", "../c", "\u00e9 d")}
    assert {name: opened(address, "two").read_backup(path).decode() for name, path in paths.items()} == {
        n: n for n in paths
    }
    assert store.read_backup("backups/none") is None


def test_lock_names_its_holder_and_nothing_is_written_without_it(address, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTOR", "deploy-bot")
    store, other = opened(address), opened(address, "two")
    with store.locked():
        assert "deploy-bot@" in other.holder()
        with pytest.raises(migrator.LockedError, match=r"process \d+ of deploy-bot@"), other.locked():
            pass
    assert (other.holder(), other.unlock()) == ("", "")
    with pytest.raises(migrator.LockedError, match="lost its lock"):
        store.write(b"1", None)


def test_holder_that_lost_the_lock_writes_no_more(address, monkeypatch):
    sleeper, taker = opened(address), opened(address, "two")
    monkeypatch.setattr(shared, "RENEWAL_SECONDS", 3600)
    with sleeper.locked():
        version = sleeper.write(b"1", None)
        monkeypatch.setattr(shared, "LEASE_SECONDS", -1)
        (sleeper.folder / "lock").unlink()
        with taker.locked():
            for write_to in (lambda: sleeper.write(b"2", version), lambda: sleeper.back_up("a", b"")):
                with pytest.raises(migrator.LockedError, match="lost its lock"):
                    write_to()
            taker.write(b"3", version)
    assert taker.read()[0] == b"3"


def test_live_holder_cannot_be_unlocked_and_a_dead_ones_lock_lapses(address, monkeypatch):
    script = "touch started; while [ ! -f go ]; do sleep 0.05; done"
    path = playbook(shell(script, {"repeatable": True}), store=address)
    with subprocess.Popen([*MIGRATE, "run", path, "--yes"], stdout=subprocess.DEVNULL) as running:
        wait_until(Path("started").exists)
        refused = migrate("unlock", path)
        assert (refused.returncode, f"process {running.pid}" in refused.stderr) == (5, True)
        assert f"process {running.pid}" in json.loads(migrate("status", path, "--json").stdout)["holder"]
        running.kill()
    Path("go").touch()
    assert migrator.status(path).status == "interrupted"
    assert_ok(migrator.run(path))


RACER = """
import pathlib, sys, time
import migrator

pathlib.Path("ready").touch()
while not pathlib.Path("../go").exists():
    time.sleep(0.005)
while (report := migrator.run("playbook.yaml")).exit_code == 5:
    print("locked out")
sys.exit(report.exit_code)
"""


def test_eight_processes_racing_on_one_run_apply_every_step_once(address):
    steps = [shell(f"echo {number} >> ../log; sleep 0.05") for number in range(10)]
    machines = [playbook(*steps, path=f"machine{number}/playbook.yaml", store=address).parent for number in range(8)]
    racers = [subprocess.Popen([sys.executable, "-c", RACER], cwd=each, stdout=subprocess.PIPE) for each in machines]
    wait_until(lambda: all((each / "ready").exists() for each in machines))
    Path("go").touch()
    said = b"".join(racer.communicate()[0] for racer in racers)
    assert ([racer.returncode for racer in racers], b"locked out" in said) == ([0] * 8, True)
    assert Path("log").read_text().split() == [str(number) for number in range(10)]


def test_run_begun_on_one_machine_ends_and_is_undone_on_others(s3):
    steps = [shell("echo a >> ../log", {"undo": ["sh", "-c", "echo -a >> ../log"]}), step("pause", {"message": "."})]
    one, two, three = (playbook(*steps, path=f"{name}/playbook.yaml", store=S3) for name in ("one", "two", "three"))
    assert migrator.run(one).exit_code == 4
    migrator.skip(two, reason="go")
    assert_ok(migrator.run(two))
    assert_ok(migrator.rollback(three))
    assert Path("log").read_text().split() == ["a", "-a"]
    keys = [each["Key"] for each in s3.list_objects_v2(Bucket="runs")["Contents"]]
    assert {key: s3.head_object(Bucket="runs", Key=key)["ServerSideEncryption"] for key in keys} == {
        "team/test/default/checkpoint.json": "AES256",
        "team/test/default/lock": "AES256",
    }


def test_kms_key_is_used_and_a_dry_run_writes_nothing(s3, sandbox):
    path, calls = playbook(shell("true"), store=f"{S3}?kms_key=alias/runs"), len(sandbox.requests())
    assert_ok(migrator.plan(path))
    assert ([call for call in sandbox.requests()[calls:] if call.writes], Path(".migrator").exists()) == ([], False)
    assert_ok(migrator.run(path))
    assert s3.head_object(**LEASE)["SSEKMSKeyId"] == "alias/runs"


def test_lease_of_another_machine_holds_until_it_lapses_or_is_unlocked(s3, monkeypatch):
    path = playbook(shell("true"), store=S3)
    lease = json.dumps({"holder": "process 7 of ci@runner", "token": "theirs"})
    s3.put_object(**LEASE, Body=lease)
    report = migrator.run(path)
    assert (report.exit_code, "process 7 of ci@runner" in blocker(report), "migrate unlock" in blocker(report)) == (
        5,
        True,
        True,
    )

    with monkeypatch.context() as patch, pytest.raises(migrator.LockedError, match="It is alive"):
        patch.setattr(time, "sleep", lambda _: s3.put_object(**LEASE, Body=lease + " "))
        migrator.unlock(path)
    monkeypatch.setattr(shared, "RENEWAL_SECONDS", 0.2)
    assert migrator.unlock(path) == "process 7 of ci@runner"
    assert [(each.action, each.detail) for each in migrator.status(path).history] == [
        ("unlocked", "it was held by process 7 of ci@runner")
    ]

    s3.put_object(**LEASE, Body=lease)
    monkeypatch.setattr(shared, "LEASE_SECONDS", 1)
    wait_until(lambda: migrator.run(path).ok)


def test_lease_is_renewed_while_a_step_is_at_work(s3, monkeypatch):
    monkeypatch.setattr(shared, "RENEWAL_SECONDS", 0.05)
    with opened(S3).locked():
        wait_until(lambda: json.loads(s3.get_object(**LEASE)["Body"].read())["renewals"] > 3)


@pytest.mark.parametrize("fault", ["throttled", "dropped"])
def test_throttling_and_dropped_connections_are_retried(s3, sandbox, fault):
    sandbox.faults(**{fault: ["PUT", "GetCallerIdentity"]})
    assert_ok(migrator.run(playbook(shell("echo a >> log"), step("iam.allows", {"roles": []}), store=S3)))
    calls = [call.operation for call in sandbox.requests()]
    assert (Path("log").read_text(), calls.count("GetCallerIdentity")) == ("a\n", 2)


def test_denied_access_is_not_retried_and_names_the_action(s3, sandbox):
    write(
        "own.py",
        "import migrator\nclass Look(migrator.AwsStep):\n def observe(s, run): s.client(run, 'ec2').describe_vpcs()",
    )
    sandbox.faults(denied=["DescribeVpcs", "PUT"])
    report = migrator.plan(playbook(step("./own.py:Look", retry=3)))
    assert (report.exit_code, report.blockers[0].message) == (3, "AWS denied access to ec2:DescribeVpcs")
    assert [call.operation for call in sandbox.requests()].count("DescribeVpcs") == 1
    assert "denied access to s3:PutObject" in blocker(migrator.run(playbook(shell("true"), store=S3)))
    assert "there is no bucket gone" in blocker(migrator.run(playbook(shell("true"), store="s3://gone/x")))
    with pytest.raises(migrator.PlaybookError, match="Did you mean region"):
        migrator.run(playbook(shell("true"), store=f"{S3}?regoin=x"))
