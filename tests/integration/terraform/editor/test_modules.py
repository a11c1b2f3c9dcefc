"""Resources in modules: the root's own, shared ones, and those that come from elsewhere."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from support import MIGRATE, assert_ok, commit_and_push, git, on_s3, playbook, published, tf, with_upstream, write

import migrator

SERVICE = """
    variable "name" {}
    variable "release" {}

    resource "terraform_data" "this" {
      input = "${var.name} ${var.release} ${file("${path.module}/files/note.txt")}"
    }

    resource "terraform_data" "plain" {}

    output "id" {
      value = terraform_data.plain.id
    }
"""
RELEASE = 'variable "release" {\n  default = 1\n}\n'


def call(name, source="../modules/service", extra=""):
    own = "each.key" if "for_each" in extra else f'"{name}"'
    return f'\nmodule "{name}" {{\n{extra}  source  = "{source}"\n  name    = {own}\n  release = var.release\n}}\n'


@pytest.fixture(autouse=True)
def _module(sandbox):
    write("modules/service/main.tf", SERVICE)
    write("modules/service/files/note.txt", "note")


@pytest.fixture(params=["s3", pytest.param("local", marks=pytest.mark.sweep)])
def shapes(request, shapes, sandbox):
    """A local state is read from its file, which hides that other commands load the modules."""
    if request.param == "s3":
        create = shapes.create
        shapes.create = lambda code: create(f"{code}\n{on_s3(sandbox)}")
    return shapes


def ignore(*modules):
    return tf("ignore_changes", resources={f"{each}.terraform_data.this": ["input"] for each in modules})


def following_a_release(shapes, folder="infra"):
    return {each.removesuffix(".terraform_data.this") for each in shapes.planned("-var=release=2", folder=folder)}


def modules():
    return sorted(each.name for each in Path("modules").iterdir())


def test_nested_module_with_one_caller_is_edited_where_it_is(shapes):
    write("modules/app/main.tf", 'variable "name" {}\nvariable "release" {}\n' + call("inner", "../service"))
    shapes.create(RELEASE + call("orders", "../modules/app"))
    inner = "module.orders.module.inner"
    rename = tf("move", resources={f"{inner}.terraform_data.this": f"{inner}.terraform_data.main"})
    shapes.hand_over(ignore(inner), tf("forget", resources=f"{inner}.terraform_data.plain"), rename)
    assert (modules(), list(shapes.ids())) == (["app", "service"], [f"{inner}.main"])
    assert following_a_release(shapes) == set()
    shapes.go_back()


def test_shared_module_stays_as_it_is_for_its_other_callers(shapes):
    shapes.create(RELEASE + call("orders") + call("cart") + '\noutput "id" {\n  value = module.orders.id\n}\n')
    original = shapes.code()["modules/service/main.tf"]
    steps = [ignore("module.orders"), tf("forget", resources="module.orders.terraform_data.plain"), tf("clean")]
    report = shapes.hand_over(*steps)
    assert any("also serves module.cart, so module.orders now calls a copy" in each for each in report.warnings)
    assert (modules(), shapes.code()["modules/service/main.tf"]) == (["service", "service-orders"], original)
    assert following_a_release(shapes) == {"module.cart"}
    shapes.go_back()
    assert modules() == ["service"]


def test_copy_for_a_call_with_the_modules_own_name_does_not_repeat_it(shapes):
    shapes.create(RELEASE + call("service") + call("cart"))
    assert_ok(migrator.prepare(playbook(ignore("module.service"))))
    assert modules() == ["service", "service-copy"]


@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("other/main.tf", "../modules/service"),
        ("other/main.tf", "git::https://example.com/shop.git//modules/service?ref=v1"),
        ("live/terragrunt.hcl", "${get_repo_root()}/modules//service"),
    ],
)
def test_caller_in_another_root_counts_too(shapes, file, source):
    write(file, RELEASE + call("orders", source))
    shapes.create(RELEASE + call("orders"))
    assert_ok(migrator.prepare(playbook(ignore("module.orders"))))
    assert "ignore_changes" not in Path("modules/service/main.tf").read_text()
    assert "ignore_changes" in Path("modules/service-orders/main.tf").read_text()


def test_module_is_edited_where_it_is_when_all_its_callers_are_named(shapes):
    shapes.create(RELEASE + call("orders") + call("cart"))
    shapes.hand_over(ignore("module.orders", "module.cart"))
    assert (modules(), following_a_release(shapes)) == (["service"], set())


def test_one_instance_of_a_shared_module_inside_a_shared_module(shapes):
    each = '  for_each = toset(["a", "b"])\n\n'
    ids = 'output "ids" {\n  value = { for key, one in module.inner : key => one.id }\n}\n'
    write(
        "modules/app/main.tf", 'variable "name" {}\nvariable "release" {}\n' + call("inner", "../service", each) + ids
    )
    shapes.create(RELEASE + call("app", "../modules/app", each) + 'output "o" {\n  value = module.app\n}\n')
    named = 'module.app["a"].module.inner["b"]'
    shapes.hand_over(ignore(named), tf("forget", resources=f"{named}.terraform_data.plain"), tf("clean"))
    assert len(following_a_release(shapes)) == 3
    assert set(shapes.before[1].values()) - set(shapes.ids().values()) == {shapes.before[1][f"{named}.plain"]}
    shapes.go_back()


def test_whole_module_and_one_of_its_instances_are_forgotten(shapes):
    shapes.create(RELEASE + call("orders") + call("more", extra='  for_each = toset(["a", "b"])\n\n'))
    shapes.hand_over(tf("forget", resources=["module.orders", 'module.more["a"]']))
    assert sorted(shapes.ids()) == ['module.more["b"].plain', 'module.more["b"].this']


def test_run_that_is_killed_between_two_files_of_an_edit_finishes_it(shapes, monkeypatch):
    shapes.create(RELEASE + call("orders") + call("cart"))
    path, write_file, written = playbook(ignore("module.orders"), tf("clean")), migrator._engine.files.Files.write, []

    def dying(files, file, content):
        if len(written) == 2:
            raise KeyboardInterrupt
        written.append(file)
        write_file(files, file, content)

    with monkeypatch.context() as patch, pytest.raises(migrator.Interrupted):
        patch.setattr(migrator._engine.files.Files, "write", dying)
        migrator.run(path)
    assert subprocess.run([*MIGRATE, "run", "--yes", path], capture_output=True).returncode == 0
    assert (modules(), following_a_release(shapes)) == (["service", "service-orders"], {"module.cart"})


def test_state_waits_for_the_code_of_a_module_too(shapes, tmp_path_factory):
    shapes.create(RELEASE + call("orders"))
    with_upstream(tmp_path_factory.mktemp("remote"), [".terraform*", "*.tfstate*"])
    path = playbook(tf("import", resources={"module.orders.terraform_data.new": "id"}))
    write("modules/service/new.tf", 'resource "terraform_data" "new" {}\n')
    assert_ok(migrator.prepare(path))
    git("add", "infra", "test.manifest.json")
    git("commit", "-qm", "Import")
    git("push", "-q", "origin", "trunk")
    assert migrator.run(path).blockers[0].details == ["modules/service/new.tf"]
    commit_and_push()
    assert_ok(migrator.run(path))


@pytest.mark.parametrize(
    ("step", "change"),
    [
        (ignore("module.orders"), "add input to its `lifecycle.ignore_changes`"),
        (tf("forget", resources="module.orders.terraform_data.this"), "put a `removed` block"),
    ],
)
def test_module_from_elsewhere_is_refused_with_the_change_to_make(shapes, tmp_path_factory, step, change):
    shapes.create(RELEASE + call("orders", published("modules/service", tmp_path_factory)))
    message = shapes.refused(step)
    assert message.startswith("infra/main.tf:5: module.orders.terraform_data.this is in the module git::file://")
    assert change in message


def test_module_with_a_script_is_not_copied(shapes):
    write("modules/service/build.sh", "#!/bin/sh\n").chmod(0o755)
    shapes.create(RELEASE + call("orders") + call("cart"))
    assert "modules/service/build.sh is a link or a program" in shapes.refused(ignore("module.orders"))


def test_misspelt_module_is_named(shapes):
    shapes.create(RELEASE + call("orders"))
    assert "Did you mean module.orders?" in shapes.refused(ignore("module.order"))


def test_module_whose_path_ends_up_in_a_resource_is_not_copied(shapes):
    write("modules/service/zip.tf", 'resource "terraform_data" "zip" {\n  input = "${path.module}/a.zip"\n}\n')
    shapes.create(RELEASE + call("orders") + call("cart"))
    assert "modules/service/zip.tf:2 uses `path.module`" in shapes.refused(ignore("module.orders"))


def test_keys_of_one_caller_are_not_written_out_for_another(shapes):
    keyed = 'resource "terraform_data" "a" {\n for_each = toset([var.name])\n}\n'
    write("modules/service/more.tf", keyed + 'resource "terraform_data" "b" {\n for_each = terraform_data.a\n}\n')
    shapes.create(RELEASE + call("orders") + call("cart"))
    addresses = [f"module.{name}.terraform_data.a" for name in ("orders", "cart")]
    assert "may have other keys" in shapes.refused(tf("forget", resources=addresses))


def test_tidy_leaves_a_block_that_a_person_wrote_into_a_module(shapes):
    write("modules/service/old.tf", 'resource "terraform_data" "old" {}\n')
    shapes.create(RELEASE + call("orders") + 'resource "terraform_data" "own" {}\n')
    write("modules/service/old.tf", "removed {\n from = terraform_data.old\n lifecycle {\n destroy = false\n }\n}\n")
    shapes.hand_over(tf("forget", resources=["module.orders.terraform_data.old", "terraform_data.own"]))
    assert [each.path for each in assert_ok(migrator.tidy("playbook.yaml")).files][:-1] == ["infra/main.tf"]


def test_environments_with_roots_of_their_own_go_back_one_by_one(shapes, sandbox):
    for name in ("dev", "prod"):
        write(f"{name}/main.tf", RELEASE + call("orders"))
        sandbox.terraform(Path(name), "init")
        sandbox.terraform(Path(name), "apply", "-auto-approve")
    original, name = shapes.code()["modules/service/main.tf"], "${{ inputs.name }}"
    path = playbook(
        tf("set", name, resources={"module.orders.terraform_data.this": {"input": name}}),
        inputs={"name": {}},
        environments={each: {"name": each} for each in ("dev", "prod")},
    )
    for each in ("dev", "prod"):
        assert_ok(migrator.run(path, environment=each))
    assert shapes.code()["modules/service/main.tf"] == original
    assert_ok(migrator.rollback(path, environment="dev"))
    assert (following_a_release(shapes, "dev"), following_a_release(shapes, "prod")) == ({"module.orders"}, set())
    assert shapes.planned(folder="dev") == {}


def test_root_that_is_also_called_as_a_module_is_warned_of(shapes):
    write("other/main.tf", 'module "all" {\n  source = "../infra"\n}\n')
    shapes.create('resource "terraform_data" "a" {}\n')
    report = shapes.hand_over(tf("forget", resources="terraform_data.a"))
    assert "infra is also a module of other, where these edits act too." in report.warnings


def test_move_that_would_make_a_circle_is_refused(shapes):
    shapes.create('resource "terraform_data" "b" {}\nmoved {\n  from = terraform_data.a\n  to = terraform_data.b\n}\n')
    assert "infra/main.tf:2: this block moves" in shapes.refused(
        tf("move", resources={"terraform_data.b": "terraform_data.a"})
    )


def test_module_from_elsewhere_is_vendored_as_its_blocker_offers(shapes, tmp_path_factory):
    write("package/LICENSE.txt", "Terms")
    write("package/label/main.tf", 'output "text" {\n  value = "label"\n}\n')
    write("package/unused/main.tf", "")
    elsewhere = published("package/label", tmp_path_factory)
    shutil.copytree("modules/service", "package/service")
    write("package/service/examples/main.tf", "")
    write(
        "package/service/more.tf",
        f'module "a" {{\n source = "../label"\n}}\nmodule "b" {{\n source = "{elsewhere}"\n}}\n',
    )
    package = published("package", tmp_path_factory)
    shapes.create(RELEASE + call("orders", f"{package}//service?ref=v1") + call("cart"))
    refusal = shapes.refused(ignore("module.orders"))
    assert "`vendor_modules: true`" in refusal
    assert ".terraform/" not in refusal

    resources = {"module.orders.terraform_data.this": ["input"]}
    shapes.hand_over(tf("ignore_changes", {"dir": "infra", "vendor_modules": True}, resources=resources), tf("clean"))

    copy = Path("infra/modules/orders")
    assert {str(each.relative_to(copy)) for each in copy.rglob("*") if each.is_file()} == {
        *("LICENSE.txt", "VENDORED_FROM", "label/main.tf"),
        *("service/main.tf", "service/more.tf", "service/files/note.txt"),
    }
    commit = git("rev-parse", "HEAD", cwd=package.removeprefix("git::file://")).strip()
    assert (
        (copy / "VENDORED_FROM").read_text().startswith(f"source: {package}//service\nversion: v1\ncommit: {commit}\n")
    )
    assert following_a_release(shapes) == {"module.cart"}
    shapes.go_back()
    assert not Path("infra/modules").exists()


OUTPUTS = """
    resource "terraform_data" "off" {
      count = 0
    }

    output "either" {
      value = try(terraform_data.off[0].id, terraform_data.plain.id)
    }

    output "settings" {
      value = { ports = tolist([80, 443]), note = "$${kept} \\"as\\" é", none = null }
    }
"""
READERS = """
resource "terraform_data" "reader" {
  input = ["id-${module.orders.id}", module.orders.settings.ports[0], [for each in module.more : each.id]]
}

output "whole" {
  value = module.orders
}
"""


@pytest.mark.parametrize(
    "program", [None, *(pytest.param(e, marks=pytest.mark.sweep) for e in ("terraform 1.7", "opentofu 1.11"))]
)
def test_module_is_forgotten_and_what_reads_its_outputs_keeps_the_values(shapes, toolchain, program):
    if program:
        toolchain(program)
    write("modules/service/outputs.tf", OUTPUTS)
    write("modules/app/main.tf", 'variable "name" {}\nvariable "release" {}\n' + call("inner", "../service"))
    write("modules/app/outputs.tf", 'output "id" {\n  value = module.inner.id\n}\n')
    more = call("more", extra='  for_each = toset(["a", "b"])\n\n')
    shapes.create(
        RELEASE
        + call("orders")
        + more
        + call("app", "../modules/app")
        + READERS
        + 'output "o" {\n value = module.app.id\n}'
    )
    before = shapes("output", "-json").stdout

    shapes.hand_over(tf("forget", resources=["module.orders", 'module.more["a"]', "module.app.module.inner"]))

    assert sorted(shapes.ids()) == ['module.more["b"].plain', 'module.more["b"].this', "reader"]
    values = [
        {name: e["value"] for name, e in json.loads(text).items()}
        for text in (before, shapes("output", "-json").stdout)
    ]
    assert values[0] == values[1]


def test_outputs_of_a_forgotten_module_keep_their_types_and_the_brackets_after_them(shapes):
    values = {
        "name": '"x"',
        "set": 'toset(["q", "p"])',
        "none": "toset([])",
        "nested": '{ sets = tomap({ a = toset([2]) }), list = tolist(["b"]), map = tomap({ k = 1 }), t = [1, "a"] }',
    }
    write("modules/service/outputs.tf", "".join(f'output "{n}" {{\n value = {e}\n}}\n' for n, e in values.items()))
    readers = """
        resource "terraform_data" "each" {
          for_each = setunion(module.orders.none, module.orders.set)
        }
        resource "terraform_data" "reader" {
          for_each = module.orders.set
          triggers_replace = [
            module.orders[lower("NAME")], module.orders["set"], module.orders[*].name, module.orders.nested.sets.a,
            module.orders.nested.list, module.orders.nested.map, module.orders.nested.t,
          ]
        }
    """
    shapes.create(RELEASE + call("orders") + readers)
    shapes.hand_over(tf("forget", resources="module.orders"))
    assert "module.orders" not in shapes.main.read_text().partition('"each"')[2]


def test_value_that_cannot_be_kept_exactly_is_not_called_unrelated(shapes):
    write("modules/service/outputs.tf", 'output "rules" {\n  value = toset([{ port = 80 }])\n}\n')
    reader = 'resource "terraform_data" "reader" {\n  triggers_replace = module.orders.rules\n}\n'
    shapes.create(RELEASE + call("orders") + reader)
    (blocker,) = migrator.plan(playbook(tf("forget", resources="module.orders"))).blockers
    assert blocker.remedy.startswith("Do not apply that. Give it the value that it has now")


def test_misspelt_address_hides_no_other_blocker_of_its_step(shapes):
    reader = 'resource "terraform_data" "b" {}\nlocals {\n  b = terraform_data.b.output\n}\n'
    shapes.create(RELEASE + call("orders") + reader + "removed {\n  from = terraform_data.gone\n}\n")
    step = tf("forget", resources=["terraform_data.typo", "terraform_data.gone", "terraform_data.b"])
    typo, destruction, reference = (each.message for each in migrator.run(playbook(step)).blockers)
    assert ("no resource" in typo, "would destroy" in destruction, "refers to" in reference) == (True, True, True)


def test_each_secret_output_that_is_read_blocks_and_is_not_shown(shapes):
    secrets = (
        'output "marked" {\n value = "bland-one"\n sensitive = true\n}\noutput "password" {\n value = "bland-two"\n}\n'
    )
    write("modules/service/outputs.tf", secrets)
    readers = "locals {\n  a = module.orders.marked\n  b = module.orders.password\n  c = module.orders.id\n}\n"
    shapes.create(RELEASE + call("orders") + readers)
    files = shapes.code()
    report = migrator.run(playbook(tf("forget", resources="module.orders")))
    assert [each.message.partition(" and its output ")[2].split()[0] for each in report.blockers] == [
        "marked",
        "password",
    ]
    assert "bland" not in report.to_json()
    assert shapes.code() == files


def test_module_that_holds_its_provider_is_forgotten_after_the_merge(shapes, tmp_path_factory):
    write("modules/legacy/main.tf", 'provider "terraform" {}\nresource "terraform_data" "kept" {}\n')
    calls = "".join(f'module "{name}" {{\n  source = "../modules/legacy"\n}}\n' for name in ("legacy", "second"))
    shapes.create(calls + 'resource "terraform_data" "own" {}\n')
    shapes.before = (shapes.code(), shapes.ids())
    with_upstream(tmp_path_factory.mktemp("remote"), [".terraform*", "*.tfstate*"])
    path = playbook(tf("forget", resources="module.legacy"), tf("forget", resources="module.second"))
    assert_ok(migrator.plan(path))
    assert (migrator.run(path).status, shapes.ids()) == ("paused", shapes.before[1])
    commit_and_push()
    assert "Provider configuration not present" in shapes("apply", "-auto-approve", check=False).stderr

    assert_ok(migrator.run(path))

    assert (list(shapes.ids()), shapes.planned()) == (["own"], {})
