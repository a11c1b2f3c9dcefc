# In the shape of cloudposse's service module: a block for each combination of its ignore inputs.
variable "name" {}
variable "image" {}

variable "desired_count" {
  default  = 1
  nullable = false
}

variable "ecs_service_enabled" {
  default  = true
  nullable = false
}

variable "task_definition" {
  default  = []
  nullable = false
}

variable "ignore_changes_task_definition" {
  default  = true
  nullable = false
}

variable "ignore_changes_desired_count" {
  default  = false
  nullable = false
}

locals {
  enabled    = startswith(var.name, "") && var.ecs_service_enabled
  definition = length(var.task_definition) == 0 ? one(aws_ecs_task_definition.default[*].arn) : var.task_definition[0]
}

resource "aws_ecs_task_definition" "default" {
  count = length(var.task_definition) == 0 ? 1 : 0

  family                = var.name
  container_definitions = jsonencode([{ name = "app", image = var.image, memory = 128 }])
}

resource "aws_ecs_service" "neither" {
  count = local.enabled && !var.ignore_changes_task_definition && !var.ignore_changes_desired_count ? 1 : 0

  name            = var.name
  cluster         = "arn:aws:ecs:us-east-1:123456789012:cluster/shop"
  task_definition = local.definition
  desired_count   = var.desired_count
}

resource "aws_ecs_service" "revision" {
  count = local.enabled && var.ignore_changes_task_definition && !var.ignore_changes_desired_count ? 1 : 0

  name            = var.name
  cluster         = "arn:aws:ecs:us-east-1:123456789012:cluster/shop"
  task_definition = local.definition
  desired_count   = var.desired_count

  lifecycle {
    ignore_changes = [task_definition]
  }
}

resource "aws_ecs_service" "tasks" {
  count = local.enabled && !var.ignore_changes_task_definition && var.ignore_changes_desired_count ? 1 : 0

  name            = var.name
  cluster         = "arn:aws:ecs:us-east-1:123456789012:cluster/shop"
  task_definition = local.definition
  desired_count   = var.desired_count

  lifecycle {
    ignore_changes = [desired_count]
  }
}

resource "aws_ecs_service" "both" {
  count = local.enabled && var.ignore_changes_task_definition && var.ignore_changes_desired_count ? 1 : 0

  name            = var.name
  cluster         = "arn:aws:ecs:us-east-1:123456789012:cluster/shop"
  task_definition = local.definition
  desired_count   = var.desired_count

  lifecycle {
    ignore_changes = [task_definition, desired_count]
  }
}

output "name" {
  value = try(aws_ecs_service.neither[0].name, aws_ecs_service.revision[0].name, aws_ecs_service.tasks[0].name, aws_ecs_service.both[0].name, "")
}

output "family" {
  value = one(aws_ecs_task_definition.default[*].family)
}
