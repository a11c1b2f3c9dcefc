"""Services in modules that `init` downloads, on S3 and the real provider, judged by boto3 and plain Terraform."""

import json
from pathlib import Path

import pytest
from support import (
    PUBLISHED,
    assert_ok,
    blocker,
    commit_and_push,
    on_s3,
    playbook,
    published,
    step,
    tree,
    with_upstream,
    write,
)

import migrator
from migrator.sandbox._examples import deploy, scale

INFRA = Path("infra")
CALL = """module "orders" {
  source = "SOURCE"

  name  = "orders"
  image = "shop/orders:1"
}

output "all" {
  value = module.orders
}

resource "terraform_data" "reader" {
  input = "${module.orders.name} ${module.orders.family}"
}
"""
TOP_CALL = """module "ecs" {
  source = "SOURCE"

  services = {
    orders = {
      image = "shop/orders:1"
    }
    cart = { image = "shop/cart:1" }
  }
}

output "all" {
  value = module.ecs.services
}

resource "terraform_data" "reader" {
  input = [module.ecs.services["orders"].role_arn, module.ecs.services.orders.containers["app"].log_group_name]
}
"""
SHAPES = {
    "service": ("ecs", "//modules/service", CALL, "module.orders.aws_ecs_service.this"),
    "top": ("ecs", "", TOP_CALL, 'module.ecs.module.service["orders"].aws_ecs_service.this[0]'),
    "combinations": ("combinations", "", CALL, "module.orders.aws_ecs_service.revision[0]"),
}
METHODS = {
    "keep": {},
    "remove": {"task_definition": "remove"},
    "whole": {"method": "whole-service"},
    "track": {"method": "track-latest", "terraform": {"dir": "infra", "vendor_modules": True}},
}
IN_CI = [("top", "whole", False), ("combinations", "remove", True)]

TAKEN_BACK = [("service", "remove"), ("service", "whole"), ("top", "keep"), ("top", "track"), ("combinations", "whole")]


class Estate:
    """After two deploys and a scale-out that Terraform has not seen, or has only refreshed."""

    def __init__(self, sandbox, tmp_path_factory, shape, is_refreshed):
        folder, inside, call, self.service = SHAPES[shape]
        source = published(PUBLISHED / folder, tmp_path_factory) + inside
        self.sandbox, self.code = sandbox, on_s3(sandbox) + call.replace("SOURCE", source)
        sandbox.client("ecs").create_cluster(clusterName="shop")
        write("infra/main.tf", self.code)
        self("init")
        self("apply", "-auto-approve")
        self.move_on(2)
        self.move_on(3)
        if is_refreshed:
            self("apply", "-refresh-only", "-auto-approve")

    def __call__(self, *words):
        return self.sandbox.terraform(INFRA, *words).stdout

    def move_on(self, number):
        deploy(self.sandbox, f"shop/orders:{number}")
        scale(self.sandbox, number)

    def handover(self, **inputs):
        given = {"terraform": "infra", "service": self.service, "ecspresso": "deploy"} | inputs
        return playbook(step("ecs-to-ecspresso", given))

    def without_a_live_change(self, act):
        start = len(self.sandbox.requests())
        result = act()
        assert [e for e in self.sandbox.requests()[start:] if e.writes and e.service not in ("sts", "s3")] == []
        return result

    def outputs(self):
        return {name: each["value"] for name, each in json.loads(self("output", "-json")).items()}

    def planned(self):
        self("get")
        lines = [*map(json.loads, self("plan", "-json").splitlines())]
        changes = [each["change"] for each in lines if each["type"] == "planned_change"]
        outputs = [each["outputs"] for each in lines if each["type"] == "outputs"]
        found = {name: e["action"] for some in outputs for name, e in some.items() if e["action"] != "noop"}
        return found | {each["resource"]["addr"]: each["action"] for each in changes}


@pytest.fixture
def estate(sandbox, tmp_path_factory):
    return lambda shape, is_refreshed: Estate(sandbox, tmp_path_factory, shape, is_refreshed)


def conflicts():
    return [each for each in migrator.audit().findings if each.severity == "conflict"]


def matrix():
    for row, shape in enumerate(SHAPES):
        for column, method in enumerate(METHODS):
            case = (shape, method, bool((row + column) % 2))
            yield pytest.param(*case, marks=() if case in IN_CI else pytest.mark.sweep)


@pytest.mark.parametrize(("shape", "method", "is_refreshed"), list(matrix()))
def test_service_is_handed_over_with_no_edit_by_hand(estate, shape, method, is_refreshed):
    root = estate(shape, is_refreshed)
    outputs, path = root.outputs(), root.handover(**METHODS[method])
    addresses = root("state", "list")
    assert conflicts()

    assert_ok(root.without_a_live_change(lambda: migrator.run(path)))

    root.move_on(4)
    assert (root.planned(), root.outputs(), conflicts()) == ({}, outputs, [])
    root("fmt", "-check")
    if (shape, method) in TAKEN_BACK:
        assert_ok(root.without_a_live_change(lambda: migrator.rollback(path, accept_conflict=True)))
        root("get")
        assert (Path("infra/main.tf").read_text(), root("state", "list")) == (root.code, addresses)


def test_colleagues_apply_at_the_pause_keeps_the_deployed_revision(estate, sandbox, tmp_path_factory):
    root = estate("service", is_refreshed=True)
    with_upstream(tmp_path_factory.mktemp("remote"), [".terraform*"])
    path = root.handover()

    def hand_over():
        assert migrator.run(path).status == "paused"
        commit_and_push()
        root("apply", "-auto-approve")
        return migrator.run(path)

    assert_ok(root.without_a_live_change(hand_over))

    root.move_on(4)
    assert root.planned() == {}


@pytest.mark.sweep
def test_dry_run_shows_it_all_and_writes_nothing(estate):
    root = estate("top", is_refreshed=True)
    path = root.handover()
    before = (tree(), root("state", "pull"))
    report = assert_ok(root.without_a_live_change(lambda: migrator.plan(path)))
    assert (tree(), root("state", "pull")) == before
    assert "at orders:1, with no tracking" in [change.because for each in report.steps for change in each.changes]


@pytest.mark.sweep
def test_without_a_revision_of_its_own_the_remedy_is_to_let_go(estate, sandbox):
    root = estate("service", is_refreshed=True)
    sandbox.client("ecs").deregister_task_definition(taskDefinition="orders:1")
    before = (tree("infra"), root("state", "pull"))

    assert "`task_definition: remove`" in blocker(migrator.run(root.handover()))

    assert (tree("infra"), root("state", "pull"), Path("deploy").exists()) == (*before, False)
    assert_ok(root.without_a_live_change(lambda: migrator.run(root.handover(task_definition="remove"))))
    assert root.planned() == {}


@pytest.mark.sweep
@pytest.mark.parametrize("shape", ["service", "combinations"])
def test_new_writes_a_playbook_that_runs(estate, shape):
    root = estate(shape, is_refreshed=False)
    draft = migrator.new()
    assert "vendor_modules" not in draft.text
    assert_ok(root.without_a_live_change(lambda: migrator.run(draft.path)))
    assert_ok(migrator.tidy(draft.path))
    assert "moved {" not in Path("infra/main.tf").read_text()
    assert (root.planned(), conflicts()) == ({}, [])
