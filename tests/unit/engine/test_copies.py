import os
from pathlib import Path

import pytest
from support import tree, write

from migrator._engine.files import Files


def test_copy_holds_what_the_code_reaches_and_links_nothing(tmp_path, tmp_path_factory):
    write("envs/prod/main.tf", '# see ../../docs\nmodule "a" {\n source = "../../modules/a"\n}\n')
    write("modules/a/main.tf", 'locals {\n a = file("${path.module}/../../config/app-${var.env}.json")\n}\n')
    for name in ("config/app-prod.json", "docs/big", "modules/unused/main.tf", "envs/prod/.terraform/big", "common.tf"):
        write(name, "x")
    Path("envs/prod/common.tf").symlink_to("../../common.tf")
    Path("envs/prod/loop").symlink_to(".")
    Path("envs/prod/dangling").symlink_to("nowhere")
    before, files = tree(), Files(dry=True, scratch=tmp_path_factory.mktemp("scratch"))
    files.write(tmp_path / "envs/prod/new.tf", b"new")

    top = files.for_tools(tmp_path / "envs/prod").parent.parent

    copied = {str(path.relative_to(top)) for path in top.rglob("*") if not path.is_dir()}
    assert copied == {
        "config/app-prod.json",
        "modules/a/main.tf",
        *(f"envs/prod/{n}.tf" for n in ("main", "new", "common")),
    }
    assert (any(path.is_symlink() for path in top.rglob("*")), tree()) == (False, before)


TREE = ["policies/x.json", "policies/y.json", "lambda/src/a.py", "scripts/a b.sh", "prod/v.json", "unrelated/big"]
TOP = 'locals {\n top = "${path.module}/../.."\n}\n'


def copied(tmp_path_factory, root="envs/prod"):
    for name in TREE:
        write(name, "{}")
    files = Files(dry=True, scratch=tmp_path_factory.mktemp("scratch"))
    top = files.for_tools(Path(root).absolute()).parent.parent
    return [name for name in TREE if (top / name).exists()]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("local.top", []),
        ('basename(abspath("${path.module}/../.."))', []),
        ('{ Repository = local.top, Note = "see ../.. for more" }', []),
        ('file("${local.top}/policies/x.json")', TREE[:1]),
        ('file("../../policies/x.json")', TREE[:1]),
        ('file("${abspath(local.top)}/policies/${var.name}.json")', TREE[:2]),
        ('file("${local.top}/${terraform.workspace}/v.json")', ["prod/v.json"]),
        ('file("${dirname(dirname(path.cwd))}/policies/y.json")', TREE[1:2]),
        ('templatefile(format("%s/%s/x.json", local.top, "policies"), {})', TREE[:1]),
        ('filemd5(join("/", [path.root, "..", "..", "policies", "x.json"]))', TREE[:1]),
        ('file("${var.a == 1 ? local.top : "/etc"}/scripts/a b.sh")', ["scripts/a b.sh"]),
        ('[for f in fileset(local.top, "policies/*.json") : file("${local.top}/${f}")]', TREE[:2]),
        ('{ for n in ["x"] : n => file("${local.top}/policies/${n}.json") }', TREE[:1]),
        ('[for e in "${[{ f = "../../prod/v.json" }]}" : file(e.f)]', ["prod/v.json"]),
        ('fileset("${local.top}/lambda", "**")', ["lambda/src/a.py"]),
        ('file(replace("${local.top}/policies/NAME.json", "NAME", "x"))', TREE[:2]),
        ('<<-END\n %{ for n in ["y"] }${file("${local.top}/policies/${n}.json")}%{ endfor }\n END', TREE[1:2]),
        ('file("${terraform_data.a.output}/policies/x.json")\n triggers_replace = local.top', TREE[:1]),
        (f'"../{"long" * 2000}\\u0000"', []),
    ],
)
def test_of_a_folder_above_the_root_only_what_is_read_is_copied(tmp_path_factory, expression, expected):
    write("envs/prod/locals.tf", TOP)
    Path("envs/prod/main.tf").write_text(f'resource "terraform_data" "b" {{\n input = {expression}\n}}\n')
    assert copied(tmp_path_factory) == expected


MODULE = 'variable "base" {}\noutput "dir" {\n value = "${var.base}/policies"\n}\n'


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.tf": 'data "archive_file" "a" {\n source_dir = "${local.top}/lambda"\n}\n'}, ["lambda/src/a.py"]),
        ({"a.tf": 'data "archive_file" "a" {\n source_dir = local.top\n}\n'}, TREE),
        ({"a.tf": 'module "a" {\n source = "x/lambda/aws"\n code = "${local.top}/lambda"\n}\n'}, ["lambda/src/a.py"]),
        (
            {"a.tf": 'data "external" "a" {\n program = ["sh", "-c", "cat ${local.top}/prod/v.json | x"]\n}\n'},
            TREE[4:5],
        ),
        ({"a.tf": 'resource "a" "b" {\n provisioner "local-exec" {\n working_dir = local.top\n }\n}\n'}, []),
        ({"a.tf": 'resource "a" "b" {\n for_each = { p = "prod" }\n source = "../../${each.value}"\n}\n'}, TREE[4:5]),
        (
            {
                "a.tf": 'module "a" {\n source = "../../m"\n base = local.top\n}\n'
                'locals {\n a = file("${module.a.dir}/x.json")\n}\n',
                "../../m/main.tf": MODULE,
            },
            TREE[:2],
        ),
        (
            {
                "a.tf": 'module "a" {\n source = "../.."\n}\n',
                "../../main.tf": 'locals {\n a = file("${path.module}/policies/x.json")\n}\n',
            },
            TREE[:1],
        ),
        (
            {"a.tf": 'locals {\n a = file("${var.top}/prod/v.json")\n}\n', "vars/a/b.tfvars": 'top = "../.."\n'},
            ["prod/v.json"],
        ),
        ({"a.tf.json": '{"locals": {"a": "${file(\\"${local.top}/prod/v.json\\")}"}}'}, ["prod/v.json"]),
        (
            {
                "a.tf": 'locals {\n p = { up = "../..", code = "lambda" }\n}\n'
                'data "archive_file" "a" {\n source_dir = "${local.p.up}/${local.p["code"]}"\n'
                " source = local.p.code\n}\n"
            },
            ["lambda/src/a.py"],
        ),
        (
            {
                "a.tf": 'locals {\n all = flatten([for n in ["prod"] : [{ up = local.top, name = n }]])\n}\n'
                'data "a" "b" {\n for_each = { for e in local.all : e.name => e }\n'
                ' path = "${each.value.up}/${each.key}"\n'
                ' dynamic "d" {\n for_each = toset(["x"])\n content {\n'
                ' a = file("${each.value.up}/policies/${d.value}.json")\n }\n }\n}\n'
            },
            ["policies/x.json", "prod/v.json"],
        ),
        ({"compose.yaml": "context: ../..\nfile: ../../prod/v.json\n"}, ["prod/v.json"]),
        ({"a.tf": 'locals {\n a = local.b\n b = "${local.a}/.."\n}\n'}, []),
        ({"a.tf": 'not { HCL "${local.top}/policies/x.json"'}, TREE),
    ],
)
def test_paths_are_followed_through_modules_variables_and_providers(tmp_path_factory, files, expected):
    for name, text in {"locals.tf": TOP, **files}.items():
        write(os.path.normpath(f"envs/prod/{name}"), text)
    assert copied(tmp_path_factory) == expected


def test_edit_brings_in_what_it_names_and_a_write_to_the_copy_stays_there(tmp_path, tmp_path_factory):
    write("infra/main.tf", 'locals {\n top = "${path.module}/.."\n}\n')
    write("shared/a.json", "original")
    Path("linked").symlink_to("shared")
    files = Files(dry=True, scratch=tmp_path_factory.mktemp("scratch"))
    copy, before = files.copy(tmp_path / "infra"), tree()
    assert [each.name for each in copy.refreshed().parent.iterdir()] == ["infra"]

    files.write(tmp_path / "infra/new.tf", b'locals {\n a = file("${local.top}/linked/a.json")\n}\n')

    file = copy.refreshed() / "../linked/a.json"
    assert file.read_text() == "original"
    file.write_text("written")
    assert tree() == before
