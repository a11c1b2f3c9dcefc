"""Where rules go in the code, and what the gate then allows, on plain data."""

import json
import random
from pathlib import Path
from textwrap import dedent

import pytest

from migrator import BlockedError
from migrator._handovers.security_group.handover import Group, Handover, HeldRule
from migrator._handovers.security_group.in_terraform import estate_of
from migrator._handovers.security_group.writer import Writer
from migrator._hcl.edits import remove_nested
from migrator._hcl.module import Module
from migrator._owners.terraform.editor.edit_result import EditResult
from migrator._owners.terraform.state import State
from migrator._resources.rules import Rule

OLD, WEB = "sg-01d01d01d", "sg-0eb0eb0eb"
ADMITS = Rule(WEB, "ingress", "tcp", 80, 80, OLD)
LEAVES = Rule(OLD, "egress", "tcp", 80, 80, WEB)
INLINE = """
    resource "aws_security_group" "web" {
      vpc_id = var.vpc

      ingress {
        from_port   = 22
        to_port     = 22
        protocol    = "tcp"
        cidr_blocks = ["10.0.0.0/8"]
      }

      tags = { Name = "web" }
    }
"""
BARE = 'resource "aws_security_group" "web" {\n  vpc_id = var.vpc\n}\n'
SSH = {"from_port": 22, "to_port": 22, "protocol": "tcp", "cidr_blocks": ["10.0.0.0/8"]}


def resource(kind="aws_security_group", name="web", module=None, **attributes):
    attributes = (
        {"id": WEB, "vpc_id": "vpc-1", "ingress": [SSH]} | attributes if kind == "aws_security_group" else attributes
    )
    return {"mode": "managed", "module": module, "type": kind, "name": name, "instances": [{"attributes": attributes}]}


class Written:
    def __init__(self, code, rules=(ADMITS,), resources=None, tags=None, **settings):
        group = Group(
            given="g",
            id=OLD,
            name="g-1",
            description="G",
            vpc="vpc-1",
            address="aws_security_group.g",
            new_name="g",
            tags=tags or {},
        )
        held = [HeldRule(rule=rule, id=f"sgr-{number}") for number, rule in enumerate(rules)]
        self.handover = Handover(
            **{"strategy": "adopt", "region": "r", "account": "a", "groups": [group], "rules": held} | settings
        )
        self.state = State(json.dumps({"version": 4, "resources": resources or [resource()]}).encode(), "infra")
        self.files = {Path("main.tf"): code if isinstance(code, bytes) else dedent(code).encode()}
        self.write()

    def write(self):
        self.module, self.result = Module(Path(), "infra", self.files), EditResult()
        writer = Writer(self.handover, self.module, self.state, self.result)
        writer.write(keep_old_rules=True)
        self.imports, self.changed = writer.imports, self.module.changed()
        self.files = self.files | {each.path: each.text for each in self.changed}
        self.main, self.own = (self.files.get(Path(name), b"").decode() for name in ("main.tf", "g.tf"))


def test_rule_on_an_inline_group_goes_into_its_block_beside_the_others():
    written = Written(INLINE)
    assert "[aws_security_group.g.id]\n  }\n\n  tags" in written.main
    assert ("vpc_id      = var.vpc" in written.own, written.imports) == (True, {"aws_security_group.g": OLD})
    assert {(tuple(each.adds), each.removes) for each in written.result.allowed} == {((), None)}


def test_replace_keeps_the_old_rule_and_allows_only_the_new_one():
    written = Written(INLINE, strategy="replace")
    assert (f'["{OLD}"]' in written.main, "[aws_security_group.g.id]" in written.main) == (True, True)
    assert [(each.address, each.adds, each.removes) for each in written.result.allowed[1:]] == [
        ("aws_security_group.web", ["ingress tcp 80 (new)"], None)
    ]


@pytest.mark.parametrize(
    ("code", "settings", "is_inline"),
    [
        (BARE, {}, False),
        (INLINE.replace("ingress", "egress"), {}, True),
        (INLINE.replace("ingress", "egress"), {"shared": [f"{WEB} ingress"]}, False),
        (INLINE.replace("tags =", "lifecycle { ignore_changes = [ingress] }\n tags ="), {}, False),
        (BARE.replace("}", '  dynamic "ingress" {\n    for_each = var.rules\n    content {}\n  }\n}'), {}, True),
    ],
    ids=["no rules", "other direction", "other direction, with strangers", "ignored", "dynamic"],
)
def test_style_follows_the_group_that_has_the_rule(code, settings, is_inline):
    written = Written(code, **settings)
    assert ("aws_security_group.g.id" in written.main, "web_from_g" in written.own) == (is_inline, not is_inline)


@pytest.mark.parametrize(
    "settings",
    [
        {"staying": {f"{WEB} ingress": "SecurityGroupRule other"}},
        {
            "resources": [
                resource(),
                resource("aws_security_group_rule", "other", security_group_id=WEB, type="ingress", **SSH),
            ]
        },
        {
            "style": "inline",
            "resources": [
                resource(),
                resource("aws_security_group_rule", "other", security_group_id=OLD, type="egress", **SSH),
            ],
        },
    ],
    ids=["Pulumi's", "Terraform's", "on the group itself"],
)
def test_mixing_inline_and_standalone_rules_blocks(settings):
    with pytest.raises(BlockedError, match=r"(?s)would mix inline and standalone.*other"):
        Written(INLINE, **settings)


def test_groups_that_would_refer_to_each_other_get_standalone_rules():
    assert '"aws_vpc_security_group_egress_rule" "g_to_web"' in Written(INLINE, [ADMITS, LEAVES]).own
    with pytest.raises(BlockedError, match="in a circle"):
        Written(INLINE, [ADMITS, LEAVES], style="inline")


def test_inline_rules_in_a_module_are_asked_for_and_then_left_to_the_gate():
    call, resources = 'module "web" {\n  source = "./web"\n}\n', [resource(module="module.web")]
    with pytest.raises(BlockedError, match=r"(?s)in a module.*security_groups = \[aws_security_group.g.id\]"):
        Written(call, resources=resources)
    done = call.replace("}", "  callers = [aws_security_group.g.id]\n}")
    assert Written(done, resources=resources).result.allowed[-1].address == "module.web.aws_security_group.web"


def test_blocks_that_a_person_wrote_are_imported_and_not_written_again():
    own = """
        resource "aws_security_group" "g" {}

        resource "aws_vpc_security_group_egress_rule" "mine" {
          security_group_id            = aws_security_group.g.id
          referenced_security_group_id = aws_security_group.web.id
          ip_protocol                  = "6"
          from_port                    = 80
          to_port                      = 80
        }
    """
    written = Written(BARE + dedent(own), [LEAVES])
    assert (written.changed, written.imports["aws_vpc_security_group_egress_rule.mine"]) == ([], "sgr-0")
    with pytest.raises(BlockedError, match=r"(?s)is used as it is, and lacks rules.*egress \{"):
        Written(BARE + dedent(INLINE).replace('"web"', '"g"'), [LEAVES])


def test_default_tags_are_not_repeated_and_not_added_unasked():
    resources = [resource(tags={}, tags_all={"Env": "prod"})]
    assert "Env" not in Written(INLINE, resources=resources, tags={"Env": "prod"}).own
    with pytest.raises(BlockedError, match="add_default_tags"):
        Written(INLINE, resources=resources)
    assert "tags_all" in Written(INLINE, resources=resources, add_default_tags=True).result.allowed[0].attributes


def test_provider_of_the_neighbours_is_copied():
    assert Written(BARE.replace("{\n", "{\n  provider = aws.eu\n")).own.count("provider = aws.eu") == 2


@pytest.mark.parametrize("seed", range(60))
def test_written_rules_read_back_the_same_and_a_second_pass_adds_nothing(seed):
    chance = random.Random(seed)
    peers = [OLD, "sg-0aaaaaaaa", "1234/sg-0bbbbbbbb", "pl-1", "::/0", *(f"10.{n}.0.0/16" for n in range(9))]

    def rule(group, peer):
        kind = chance.choice(
            [("tcp", 80, 80), ("tcp", 1, 9), ("udp", 80, 80), ("icmp", -1, -1), ("-1", 0, 0), ("50", 0, 0)]
        )
        return Rule(group, chance.choice(["ingress", "egress"]), *kind, peer, chance.choice(["", "a", 'b "${c}" #, é']))

    made = [rule(OLD, chance.choice(peers)) for _ in range(chance.randrange(30))] + [rule(WEB, OLD) for _ in range(4)]
    rules = sorted({each.identity: each for each in made}.values())
    code = dedent(chance.choice([INLINE, BARE])).replace("  ", chance.choice(["  ", "\t"]))
    code = chance.choice([b"", b"\xef\xbb\xbf"]) + code.replace("\n", chance.choice(["\n", "\r\n"])).encode()
    written = Written(code, rules, style=chance.choice(["inline", "standalone"]))
    written.write()

    estate = estate_of(written.handover, written.module, written.state)
    found = set(estate.standalone_in_code())
    for name, group in (("g", OLD), ("web", WEB)):
        (block,) = written.module.blocks("resource", "aws_security_group", name)
        found |= {r.identity for each in block.blocks() for r in estate.rules_in(each, group) if r.from_port != 22}
    assert (written.changed, found) == ([], {each.identity for each in rules})

    while added := [
        b
        for b in written.module.blocks("resource", "aws_security_group", "web")[0].blocks()
        if b.expression("security_groups")
    ]:
        remove_nested(added[0])
    assert written.module.document("main.tf").text == code


def test_faults_of_the_group_and_of_its_hosts_come_together():
    tagged = {"tags": {}, "tags_all": {"Env": "prod"}}
    resources = [resource(**tagged), resource(module="module.db", id="sg-0db0db0db", **tagged)]
    rules = [
        ADMITS,
        Rule(WEB, "ingress", "tcp", 81, 81, OLD),
        Rule("sg-0db0db0db", "ingress", "tcp", 1, 1, OLD),
        LEAVES,
    ]
    code = 'module "db" {\n  source = "acme/db/aws"\n}\n' + dedent(INLINE)
    with pytest.raises(BlockedError, match="would mix") as raised:
        Written(code, rules, resources, staying={f"{WEB} ingress": "SecurityGroupRule other"}, style="standalone")
    in_module, tags = raised.value._others
    assert "in its call, at infra/main.tf:1" in in_module.remedy
    assert "to aws_security_group.g, aws_vpc_security_group_egress_rule.g_to_web: Env" in tags.message
