"""A quoted key in an address is that key."""

import json
import random

import pytest
from support import assert_ok, blocker, commit_and_push, playbook, tf, with_upstream

import migrator
from migrator._hcl.values import quoted_key, to_hcl, with_keys_normalised
from migrator._owners.terraform import gate
from migrator._owners.terraform.address import Address, key_of
from migrator._owners.terraform.inputs import Expected
from migrator._owners.terraform.plan import PlannedChange
from migrator._system.process import json_lines

HOSTS = ["*.example.com", "www.example.com", "api.example.com"]


def at(key, block="a.b"):
    return f"{block}[{quoted_key(key)}]"


def allowed(pattern, addresses):
    expect = gate.Expectations(gate.as_meant([Expected(address=pattern, action="delete")], addresses))
    return [each for each in addresses if expect.allow(PlannedChange(each, "delete"))]


@pytest.mark.parametrize(
    ("pattern", "keys", "matched"),
    [
        ('a.b["*.example.com"]', HOSTS, HOSTS[:1]),
        ('a.b["*.example.com"]', HOSTS[1:], HOSTS[1:]),
        ('*.b["*.example.com"]', HOSTS, HOSTS[:1]),
        ('a.b[~"*.example.com"]', HOSTS, HOSTS),
        (r'a.b["\*.example.com"]', HOSTS, HOSTS[:1]),
        (r'a.b["\*.example.com"]', HOSTS[1:], []),
        (r'a.b[~"\*.*"]', HOSTS, HOSTS[:1]),
        ("a.b[*]", HOSTS, HOSTS),
        ('a.b["why?"]', ["why?", "whys"], ["why?"]),
        ('a.b["a?b"]', ["a\u00a0b", 'a"b', "ab"], ["a\u00a0b", 'a"b']),
        ('a.b["${x}"]', ["${x}", "$${x}"], ["${x}"]),
        ('a.b["a\u00a0b"]', ["a\u00a0b", "a b"], ["a\u00a0b"]),
    ],
)
def test_wildcard_in_a_key(pattern, keys, matched):
    assert allowed(pattern, [*map(at, keys)]) == [*map(at, matched)]


def test_each_key_of_a_pattern_is_judged_by_itself():
    addresses = [at(host, f'module.m["{zone}"].a.b') for zone in ("eu-1", "eu-2", "us-1") for host in HOSTS]
    assert allowed('module.m["eu-*"].a.b["*.example.com"]', addresses) == [addresses[0], addresses[3]]
    assert allowed('module.m["us-*"]', addresses) == addresses[6:]


def test_what_an_edit_calls_for_is_never_a_pattern():
    changes = [PlannedChange(at("www.example.com"), "delete")]
    assert gate.unexpected_changes(changes, [Expected(address=at("*.example.com"), action="delete")]) == changes


@pytest.mark.parametrize("seed", range(20))
def test_any_key_has_one_spelling_and_names_only_itself(seed):
    pick, parts = random.Random(seed), [*'*?$%{}[]".\\~ au\n\u00a0\u0085é\U0001f600\U000e0001', "${", "u0041"]
    keys = list({"".join(pick.choices(parts, k=pick.randrange(5))) for _ in range(40)})
    addresses = [*map(at, keys)]
    for key, address in zip(keys, addresses, strict=True):
        assert key_of(Address.parse(address).key) == key
        assert with_keys_normalised(f"a.b[{to_hcl(key)}]") == with_keys_normalised(address) == address
        assert allowed(address, addresses) == [address]


def test_message_with_an_unusual_line_break_is_not_lost():
    message = {"resource_key": "a\u0085b\x1c"}
    assert list(json_lines(json.dumps(message, ensure_ascii=False) + "\n")) == [message]


def test_deleting_the_star_instance_leaves_the_others_also_when_the_step_is_taken_again(infra):
    infra.create(f'resource "terraform_data" "a" {{\n  for_each = toset({json.dumps([*HOSTS, "other"])})\n}}\n')
    infra.edit(json.dumps([*HOSTS, "other"]), '["other"]')
    before, expect = infra.ids(), [{"address": 'terraform_data.a["*.example.com"]', "action": "delete"}]

    refusal = blocker(migrator.run(playbook(tf("apply", expect=expect))))

    assert (["www" in refusal, "api" in refusal], infra.ids()) == ([True, True], before)
    path = playbook(tf("apply", {"dir": "infra", "unrelated": "leave"}, expect=expect), name="other")

    def interrupt_after_the_apply(event):
        if "Destruction complete" in event.message:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        migrator.run(path, on_event=interrupt_after_the_apply)
    assert_ok(migrator.run(path))
    assert before.keys() - infra.ids().keys() == {"a.*.example.com"}
    # The run that was blocked has seen the instance too. A new one has not, and says so.
    assert "www" in blocker(migrator.run(playbook(tf("apply", expect=expect))))
    assert "read as a wildcard" in migrator.plan(playbook(tf("apply", expect=expect), name="new")).warnings[0]


def test_key_stays_exact_when_a_colleague_deletes_that_instance_during_a_pause(infra, tmp_path_factory):
    infra.create(f'resource "terraform_data" "a" {{\n  for_each = toset({json.dumps(HOSTS)})\n}}\n')
    path = playbook(tf("apply", expect=[{"address": 'terraform_data.a["*.example.com"]', "action": "delete"}]))
    with_upstream(tmp_path_factory.mktemp("upstream"), ignored=["*.tfstate*"])
    infra.edit('"*.example.com", ', "")
    assert migrator.run(path).exit_code == 4
    infra("apply", "-auto-approve")
    infra.edit('"www.example.com", ', "")
    commit_and_push()
    assert ("www.example.com" in blocker(migrator.run(path)), len(infra.ids())) == (True, 2)
