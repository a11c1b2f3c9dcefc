from pathlib import Path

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
    before, files = tree(), Files(rehearsing=True, scratch=tmp_path_factory.mktemp("scratch"))
    files.write(tmp_path / "envs/prod/new.tf", b"new")

    top = files.for_tools(tmp_path / "envs/prod").parent.parent

    copied = {str(path.relative_to(top)) for path in top.rglob("*") if not path.is_dir()}
    assert copied == {
        "config/app-prod.json",
        "modules/a/main.tf",
        *(f"envs/prod/{n}.tf" for n in ("main", "new", "common")),
    }
    assert (any(path.is_symlink() for path in top.rglob("*")), tree()) == (False, before)
