from pathlib import Path

from migrator._hcl.evaluation import Scope
from migrator._hcl.tree import Tree

TOP = Path("/code")
VARIABLES = """
variable "yes" { default = true }
variable "no" { default = false }
variable "list" { default = [] }
variable "given" { default = 1 }
variable "required" {}
variable "strict" {
  default  = 7
  nullable = false
}
"""


def scope(module, call="", key=None):
    code = {TOP: f'module "m" {{\n source = "./m"\n{call}\n}}\n', TOP / "m": VARIABLES + module}
    return Scope(Tree(TOP, TOP, lambda folder: {folder / "main.tf": code[folder].encode()}), [("m", key)])


def value(expression, call="", key=None):
    inside = scope(f"locals {{\n x = {expression}\n again = local.x\n}}\n", call, key)
    return inside.argument(inside.module.blocks("locals"), "again")
