"""A quoted key in an address is that key."""

import json
import random

import pytest
from terraform_keys_data import HOSTS

from migrator._hcl.values import quoted_key, to_hcl, with_keys_normalised
from migrator._owners.terraform import gate
from migrator._owners.terraform.address import Address, key_of
from migrator._owners.terraform.inputs import Expected
from migrator._owners.terraform.plan import PlannedChange
from migrator._system.process import json_lines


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
