"""One run lists every blocker, before anything is written, and what it says to do is safe."""

import shlex
from pathlib import Path

import pytest
from support import assert_ok, blocker, edited, group_handover, playbook, step, tree, write
from witnesses import PROGRAM, canaries, groups, pulumi_state, rules

import migrator
from migrator.sandbox._examples import BROKEN_CANARY

INFRA = Path("infra")
PLANTED = "ghp_plantedplantedplanted1234"
WEB = """
    resource "aws_security_group" "web" {
      name = "web"
    %s
    }
"""


def admitting(peers):
    return f'ingress {{\n from_port = 80\n to_port = 80\n protocol = "tcp"\n security_groups = [{peers}]\n}}\n'


def create_group(sandbox, name, description="By hand"):
    return sandbox.client("ec2").create_security_group(GroupName=name, Description=description)["GroupId"]


def create_root(sandbox, code):
    write("infra/main.tf", code)
    sandbox.terraform(INFRA, "init")
    sandbox.terraform(INFRA, "apply", "-auto-approve")


def replace(group):
    given = {"group": group, "terraform": "infra", "address": "aws_security_group.tools", "strategy": "replace"}
    return playbook(step("security-group-to-terraform", given))


def blocked(sandbox, command, path, *causes):
    """There is one blocker for each cause and no other, and nothing was written."""
    before, calls = (tree(INFRA), tree(PROGRAM)), len(sandbox.requests())
    report = command(path)
    texts = ["\n".join([each.message, *each.details, each.remedy]) for each in report.blockers]
    assert [sum(cause in text for text in texts) for cause in causes] == [1] * len(causes), texts
    assert (report.exit_code, len(texts), (tree(INFRA), tree(PROGRAM))) == (3, len(causes), before), texts
    assert not any(call.writes for call in sandbox.requests()[calls:])
    return report


def test_faults_of_several_groups_and_of_the_code_come_together(sandbox):
    old, secretive = create_group(sandbox, "old"), create_group(sandbox, "secretive", PLANTED)
    write(
        "infra/main.tf", f'locals {{\n  old = "{old}"\n}}\nresource "aws_security_group" "a" {{\n  name = "old"\n}}\n'
    )
    given = {
        "group": [old, secretive, "sg-0123456789abcdef0"],
        "address": [f"aws_security_group.{name}" for name in "abc"],
        "terraform": "infra",
        "strategy": "replace",
    }
    path = playbook(step("security-group-to-terraform", given))
    causes = (f"since {old} has its name", "infra/main.tf:2", "Do not reword", "AWS has no security group")
    for command in (migrator.plan, migrator.run):
        assert PLANTED not in blocked(sandbox, command, path, *causes).to_json()


@pytest.mark.sweep
def test_faults_of_several_groups_and_of_the_stack_come_together(estate, sandbox):
    estate(broken_canary=False)
    known, secretive = groups(sandbox), create_group(sandbox, "secretive", PLANTED)
    ec2 = sandbox.client("ec2")
    ec2.revoke_security_group_egress(
        GroupId=(own := canaries(sandbox)["browse"]["VpcConfig"]["SecurityGroupIds"][0]),
        SecurityGroupRuleIds=[key for key, each in rules(sandbox).items() if each["GroupId"] == own],
    )
    path = group_handover(
        group=["canaries", "canarys", "sg-0123456789abcdef0", secretive],
        address=[f"aws_security_group.{name}" for name in ("canaries", "b", "c", "cart")],
        config_key=["vpcId", "b", "c", "a:b:c"],
    )
    write("infra/more_override.tf", 'resource "aws_security_group" "orders" {}\n')
    write("infra/more.tf.json", '{"resource": {"aws_security_group": {"canaries": {}}}}')

    with edited(PROGRAM / "canaries.py", "rate(5 minutes)", "rate(1 minute)"):
        report = blocked(
            sandbox,
            migrator.plan,
            path,
            "Did you mean canaries?",
            "AWS has no security group",
            f"aws_security_group.cart is another group, {known['cart']}",
            "Do not reword the description",
            "has a value for vpcId already",
            "cannot set the key a:b:c",
            "Set `missing_rules`",
            "aws_security_group.orders is declared more than once",
            "aws_security_group.canaries is declared in JSON",
            "update   Canary browse  (schedule)",
        )
    assert PLANTED not in report.to_json()


@pytest.mark.sweep
def test_command_printed_for_a_protected_group_changes_nothing_else(estate, sandbox):
    estate()
    main, path = PROGRAM / "__main__.py", group_handover()
    original = main.read_text()
    main.write_text(original.replace("ResourceOptions()", "ResourceOptions(protect=True)"))
    sandbox.pulumi(PROGRAM, "up", "--yes", "--skip-preview", "--continue-on-error", check=False)

    with edited(PROGRAM / "canaries.py", "rate(5 minutes)", "rate(1 minute)"):
        report = blocked(sandbox, migrator.run, path, "protects SecurityGroup canaries", "Canary browse  (schedule)")
        main.write_text(original.replace("ResourceOptions()", "ResourceOptions(retain_on_delete=True)"))
        before = canaries(sandbox), rules(sandbox)
        (command,) = report.blockers[0].details
        sandbox.pulumi(PROGRAM, *shlex.split(command)[1:], "--yes", "--skip-preview")

    assert ((canaries(sandbox), rules(sandbox)), before[0][BROKEN_CANARY]["Status"]["State"]) == (before, "ERROR")
    assert not any(each.get("protect") for each in pulumi_state(sandbox)["deployment"]["resources"])
    assert_ok(migrator.plan(path))


@pytest.mark.sweep
def test_code_that_would_keep_the_old_group_blocks_at_the_start_and_the_remedy_keeps_the_rule(sandbox):
    old, other = create_group(sandbox, "old"), create_group(sandbox, "other")
    output = f'output "old" {{\n  value = "{old}"\n}}\n'
    create_root(sandbox, WEB % admitting(f'"{old}", "{other}"') + output)
    own = write("infra/tools.tf", 'resource "aws_security_group" "tools" {\n  name = "old"\n}\n')
    before, path = rules(sandbox), replace(old)

    report = blocked(sandbox, migrator.run, path, f"since {old} has its name", "names the old group")

    assert report.blockers[1].details == ["infra/main.tf:7", "infra/main.tf:12"]
    own.unlink()
    write("infra/main.tf", WEB % (admitting(f'"{old}"') + admitting(f'"{other}"')))
    # A colleague's apply of the mended code revokes nothing.
    sandbox.terraform(INFRA, "apply", "-auto-approve")
    assert rules(sandbox) == before
    assert_ok(migrator.run(path))
    assert ("old" in groups(sandbox), other in str(rules(sandbox))) == (False, True)
    assert sandbox.terraform(INFRA, "plan", "-detailed-exitcode", check=False).returncode == 0


@pytest.mark.sweep
def test_variable_that_gives_the_old_group_blocks_at_the_start_only_if_its_value_is_known(sandbox, monkeypatch):
    old = create_group(sandbox, "old")
    values = write("infra/terraform.tfvars", f'caller = "{old}"\n')
    create_root(sandbox, 'variable "caller" {}\n' + WEB % admitting("var.caller"))
    path = replace(old)
    blocked(sandbox, migrator.run, path, "on aws_security_group.web, from terraform.tfvars")

    values.unlink()
    monkeypatch.setenv("TF_VAR_caller", old)
    assert "while an expression gives these rules" in " ".join(assert_ok(migrator.plan(path)).warnings)

    write("infra/main.tf", WEB % admitting(f'"{old}"'))
    assert_ok(migrator.run(path))
    assert "old" not in groups(sandbox)


@pytest.mark.sweep
def test_rules_in_a_module_are_asked_for_at_its_call_and_the_old_id_may_stay_there_until_the_end(sandbox):
    old, other = create_group(sandbox, "old"), create_group(sandbox, "other")
    rule = admitting("ingress.value").replace("ingress {", "content {")
    write(
        "infra/web/main.tf", 'variable "callers" {}\n' + WEB % f'dynamic "ingress" {{\nfor_each = var.callers\n{rule}}}'
    )
    call = 'module "web" {\n  source  = "./web"\n  callers = ["OTHER", %s]\n}\n'.replace("OTHER", other)
    create_root(sandbox, call % f'"{old}"')
    path = replace(old)
    blocked(sandbox, migrator.run, path, "in its call, at infra/main.tf:1")

    write("infra/main.tf", call % f'"{old}", aws_security_group.tools.id')
    report = migrator.run(path)
    assert "infra/main.tf:3" in blocker(report)
    assert "the run stops for you to take it out" in " ".join(report.warnings)

    write("infra/main.tf", call % "aws_security_group.tools.id")
    assert_ok(migrator.run(path))
    assert "old" not in groups(sandbox)


@pytest.mark.sweep
def test_root_and_stack_that_are_both_wrong_are_both_reported(estate, sandbox):
    estate(broken_canary=False)
    path = group_handover(terraform="monitoring", pulumi={"dir": "infra", "stack": "prod"})
    blocked(sandbox, migrator.run, path, "holds no Terraform files", "holds no Pulumi.yaml")
    path = group_handover(terraform="monitoring", config_key="vpcId")
    blocked(sandbox, migrator.run, path, "holds no Terraform files", "has a value for vpcId")
