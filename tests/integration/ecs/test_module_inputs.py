"""How a call gets its inputs, and when they do not serve. The state is written by hand, so no provider starts."""

import json
import shutil
from pathlib import Path

import pytest
from support import PUBLISHED, assert_ok, blocker, playbook, tf, tree, write

import migrator

SERVICE, DEFINITION = "aws_ecs_service.this", "aws_ecs_task_definition.this"
IN_TOP = 'module.m.module.service["orders"]'


@pytest.fixture
def root(sandbox):
    """Installs one of the modules as `module.m`, whose state has a service in each of `holders`."""

    def build(arguments, package="ecs/modules/service", holders=("module.m",), change=("", ""), more=(), name="this"):
        write("infra/main.tf", f'module "m" {{\n  source = "example/ecs/aws"\n\n{arguments}\n}}\n')
        installed = Path("infra/.terraform/modules")
        shutil.copytree(PUBLISHED / package.partition("/")[0], installed / "m")
        Path("infra/.terraform/providers").mkdir()
        for file in installed.rglob("*.tf"):
            file.write_text(file.read_text().replace(*change))
        folder = f".terraform/modules/m/{package.partition('/')[2]}"
        entry = {"Key": "m", "Source": "registry.terraform.io/example/ecs/aws", "Version": "1.2.3", "Dir": folder}
        inner = {"Key": "m.container", "Source": "../container", "Dir": ".terraform/modules/m/modules/container"}
        write(installed / "modules.json", json.dumps({"Modules": [entry, inner]}))
        held = [
            ("aws_ecs_service", name, {"id": "arn:service", "name": "orders", "cluster": "shop"}),
            ("aws_ecs_task_definition", "this", {"id": "orders", "arn": "arn:orders:1", "family": "orders"}),
            *more,
        ]
        resources = [
            {"module": holder, "mode": "managed", "type": kind, "name": label}
            | {"instances": [{"index_key": 0, "attributes": attributes}]}
            for holder in holders
            for kind, label, attributes in held
        ]
        write(
            "infra/terraform.tfstate", json.dumps({"version": 4, "lineage": "a", "serial": 1, "resources": resources})
        )

    return build


def ignore(*modules, root="infra", names=("task_definition", "desired_count")):
    return tf("ignore_changes", root, resources={f"{each}.{SERVICE}": list(names) for each in modules})


def prepared(sandbox, *steps):
    """The code, which is as `terraform fmt` wants it, and which a second look leaves as it is."""
    path = playbook(*steps)
    assert_ok(migrator.prepare(path))
    code = Path("infra/main.tf").read_text()
    sandbox.terraform(Path("infra"), "fmt", "-check")
    assert assert_ok(migrator.prepare(path)).files == []
    return code


def refused(*steps):
    before = tree("infra")
    report = migrator.run(playbook(*steps))
    assert (report.exit_code, tree("infra")) == (3, before)
    text = blocker(report)
    assert "`vendor_modules: true`" in text
    assert ".terraform/" not in text
    return text


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("", 'contains(["a", "b"], each.key)'),
        ("false", 'contains(["a", "b"], each.key)'),
        ("each.value.quiet", 'each.key == "b" ? true : (each.key == "a" ? true : each.value.quiet)'),
    ],
)
def test_only_the_named_instances_of_a_call_get_the_input(root, sandbox, given, expected):
    own = f"\n\n  ignore_task_definition_changes = {given}" if given else ""
    root(f"  for_each = var.all{own}", holders=[f'module.m["{key}"]' for key in "abc"])
    code = prepared(sandbox, ignore('module.m["a"]', 'module.m["b"]'))
    assert f"ignore_task_definition_changes = {expected}\n" in code
    assert (code.count("moved {"), '["c"]' in code) == (2, False)


@pytest.mark.parametrize(
    ("services", "expected"),
    [
        ("{ orders = {} }", "{ orders = { ignore_task_definition_changes = true } }"),
        ('{ "orders" = { image = "a" } }', '{ "orders" = { image = "a", ignore_task_definition_changes = true } }'),
        (
            "{ orders = { ignore_task_definition_changes = false } }",
            "{ orders = { ignore_task_definition_changes = true } }",
        ),
        (
            '{\n    orders = {\n      image = "a" # why\n    }\n  }',
            '{\n    orders = {\n      image = "a" # why\n\n      ignore_task_definition_changes = true\n    }\n  }',
        ),
        *(
            (
                given,
                f"{{ for key, value in{wrapped} : key => merge(value, "
                'try({ "orders" = { ignore_task_definition_changes = true } }[key], {})) }',
            )
            for given, wrapped in [
                ("var.services", " var.services"),
                ("{ orders = local.usual }", " { orders = local.usual }"),
                ("var.on ? var.a : var.b", "(var.on ? var.a : var.b)"),
            ]
        ),
    ],
)
def test_input_goes_into_the_services_own_entry(root, sandbox, services, expected):
    root(f"  services = {services}", "ecs", [IN_TOP])
    assert f"  services = {expected}\n" in prepared(sandbox, ignore(IN_TOP))


def test_map_that_is_not_written_out_is_wrapped_once(root, sandbox):
    cart = IN_TOP.replace("orders", "cart")
    root("  services = var.services", "ecs", [IN_TOP, cart])
    code = prepared(sandbox, ignore(IN_TOP, cart), tf("forget", resources=f"{IN_TOP}.{DEFINITION}"))
    assert code.count("for key, value") == 1
    assert 'true, create_task_definition = false, task_definition_arn = "orders" }, "cart" = { ignore' in code


def test_block_is_the_one_that_the_modules_own_code_selects(root, sandbox):
    root("  ignore_changes_task_definition = false", "combinations", name="neither")
    resources = {"module.m.aws_ecs_service.neither": ["task_definition", "desired_count"]}
    assert "to   = module.m.aws_ecs_service.both[0]" in prepared(sandbox, tf("ignore_changes", resources=resources))


@pytest.mark.parametrize(
    ("change", "step", "cause"),
    [
        (
            ("ignore_task_definition_changes", "quiet"),
            ignore("module.m"),
            "no input ignore_task_definition_changes (as in terraform-aws-modules/ecs), nor ignore_changes_task_def",
        ),
        (
            ("desired_count, task_definition,", "desired_count,"),
            ignore("module.m"),
            "its aws_ecs_service.ignore_task_definition still does not ignore task_definition",
        ),
        (("", ""), ignore("module.m", names=['tags["Release"]']), 'still does not ignore tags["Release"]'),
        ((" && !var.ignore_task_definition_changes", ""), ignore("module.m"), "does not plainly choose one"),
        (
            ('"task_definition_arn"', '"arn"'),
            tf("forget", resources=f"module.m.{DEFINITION}"),
            "no input task_definition_arn (as in terraform-aws-modules/ecs)",
        ),
        (
            ("count = var.create_service && ", "count = "),
            tf("forget", resources=f"module.m.{SERVICE}"),
            f"with create_service, its code still has module.m.{SERVICE}[0]",
        ),
    ],
)
def test_version_that_differs_is_refused_with_what_differs(root, change, step, cause):
    root('  name = "orders"', change=change)
    assert cause in refused(step)


def test_entry_that_the_top_module_does_not_pass_on_is_refused(root):
    root("  services = { orders = {} }", "ecs", [IN_TOP], ("each.value.ignore_task_definition_changes", "false"))
    assert "module.m does not pass ignore_task_definition_changes on to" in refused(ignore(IN_TOP))


def test_resource_that_cannot_be_given_a_block_is_not_destroyed(root):
    change = ('resource "aws_iam_policy"', 'resource "aws_sqs_queue"')
    root('  name = "orders"', change=change, more=[("aws_sqs_queue", "tasks", {"id": "a"})])
    assert "would destroy module.m.aws_sqs_queue.tasks[0] too" in refused(
        tf("forget", resources=f"module.m.{DEFINITION}")
    )


ROLE = {"id": "a", "name": "a", "arn": "arn:role", "assume_role_policy": "{}", "region": "eu-west-1"}


def test_kept_block_has_the_calls_provider(root, sandbox):
    root("  providers = { aws = aws.eu }", more=[("aws_iam_role", "tasks", ROLE)])
    code = prepared(sandbox, tf("forget", resources=f"module.m.{DEFINITION}"))
    assert 'resource "aws_iam_role" "m_tasks" {\n  provider = aws.eu\n\n  name = "a"\n' in code


def test_secret_of_a_kept_resource_is_not_written(root):
    root('  name = "orders"', more=[("aws_iam_role", "tasks", ROLE | {"tags": {"ApiToken": "bland-value"}})])
    text = refused(tf("forget", resources=f"module.m.{DEFINITION}"))
    assert ("its tags may be secret" in text, "bland-value" in text) == (True, False)


def test_names_of_one_state_are_not_written_for_other_workspaces(root):
    root('  name = "orders"', more=[("aws_iam_role", "tasks", ROLE)])
    Path("infra/terraform.tfstate.d/staging").mkdir(parents=True)
    assert "may serve other workspaces" in refused(tf("forget", resources=f"module.m.{DEFINITION}"))


def test_with_leave_to_vendor_the_inputs_still_come_first_and_a_failed_try_leaves_nothing(root, sandbox):
    root('  version = "~> 1.0"')
    vendoring = {"dir": "infra", "vendor_modules": True}
    assert "./modules" not in prepared(sandbox, ignore("module.m", root=vendoring))

    for each in (".migrator", "infra"):
        shutil.rmtree(each)
    Path("test.manifest.json").unlink()
    root('  version = "~> 1.0"\n  name    = "a"\n  image   = "b"')
    code = prepared(sandbox, ignore("module.m", root=vendoring, names=["propagate_tags"]))

    assert code == 'module "m" {\n  source = "./modules/m/modules/service"\n\n  name  = "a"\n  image = "b"\n}\n'
    assert Path("infra/modules/m/VENDORED_FROM").read_text().startswith("source: example/ecs/aws\nversion: 1.2.3\n")
    assert "propagate_tags" in Path("infra/modules/m/modules/service/main.tf").read_text()
    assert Path("infra/modules/m/LICENSE").read_text() == (PUBLISHED / "ecs/LICENSE").read_text()


@pytest.mark.parametrize("verb", ["ignore", "forget"])
def test_block_that_another_workspace_may_use_is_not_switched_off(root, verb):
    root('  ignore_changes_task_definition = terraform.workspace == "prod"', "combinations", name="neither")
    Path("infra/terraform.tfstate.d/prod").mkdir(parents=True)
    service = "module.m.aws_ecs_service.neither"
    ignoring = tf("ignore_changes", resources={service: ["task_definition", "desired_count"]})
    text = refused(ignoring if verb == "ignore" else tf("forget", resources=service))
    assert "in another workspace or backend of this code, they may destroy aws_ecs_service.revision" in text


def test_root_that_links_to_the_call_counts_as_another_state(root):
    root('  name = "orders"', more=[("aws_iam_role", "tasks", ROLE)])
    Path("prod").mkdir()
    Path("prod/main.tf").symlink_to("../infra/main.tf")
    assert "may serve other workspaces" in refused(tf("forget", resources=f"module.m.{DEFINITION}"))


def test_external_id_of_a_kept_role_is_not_written(root):
    policy = json.dumps({"Statement": [{"Condition": {"StringEquals": {"sts:ExternalId": "bland-value"}}}]})
    root('  name = "orders"', more=[("aws_iam_role", "tasks", ROLE | {"assume_role_policy": policy})])
    assert "its assume_role_policy may be secret" in refused(tf("forget", resources=f"module.m.{DEFINITION}"))


def test_module_that_is_installed_in_another_version_is_not_vendored(root):
    root('  version = "~> 2.0"')
    step = ignore("module.m", root={"dir": "infra", "vendor_modules": True}, names=["propagate_tags"])
    assert "Run `terraform init`" in blocker(migrator.prepare(playbook(step)))
    assert not Path("infra/modules").exists()
