"""A quoted key in an address is that key."""

import json

import pytest
from support import assert_ok, blocker, commit_and_push, playbook, tf, with_upstream
from terraform_keys_data import HOSTS

import migrator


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
