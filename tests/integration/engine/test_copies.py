from support import assert_ok, playbook, tf, write

import migrator


def test_terraform_finds_in_the_copy_all_that_it_reads(infra):
    write("policies/x.json", '{"a": 1}')
    write("templates/t.tpl", "${name}")
    write("modules/m/main.tf", 'variable "top" {}\noutput "o" {\n value = file("${var.top}/policies/x.json")\n}\n')
    infra.create(
        """
        locals {
          top = "${path.module}/.."
        }
        module "m" {
          source = "../modules/m"
          top    = local.top
        }
        resource "terraform_data" "a" {}
        resource "terraform_data" "b" {
          input = [
            module.m.o,
            [for each in fileset(local.top, "templates/*.tpl") : templatefile("${local.top}/${each}", { name = "n" })],
          ]
        }
        """
    )
    report = assert_ok(migrator.plan(playbook(tf("forget", resources="terraform_data.a"))))
    assert report.verdict == "state"
