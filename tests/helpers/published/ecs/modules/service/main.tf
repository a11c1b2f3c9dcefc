# In the shape of the service module of terraform-aws-modules/ecs: its inputs switch off more than they name.
variable "name" {}
variable "image" {}

variable "desired_count" {
  default  = 1
  nullable = false
}

variable "create_service" {
  default  = true
  nullable = false
}

variable "create_task_definition" {
  default  = true
  nullable = false
}

variable "task_definition_arn" {
  default = null
}

variable "ignore_task_definition_changes" {
  default  = false
  nullable = false
}

variable "track_latest" {
  default  = true
  nullable = false
}

variable "skip_destroy" {
  default = null
}

locals {
  has_definition = var.name != "" && var.create_task_definition
  definition     = local.has_definition ? aws_ecs_task_definition.this[0].arn : var.task_definition_arn
  service_name   = try(aws_ecs_service.this[0].name, aws_ecs_service.ignore_task_definition[0].name, null)
}

module "container" {
  source   = "../container"
  for_each = { for key, image in { app = var.image } : key => image if local.has_definition }

  name  = var.name
  image = each.value
}

resource "aws_iam_role" "tasks" {
  count = local.has_definition ? 1 : 0

  name_prefix = "${var.name}-"
  tags        = { Note = "$${as} \"typed\"" }
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ecs-tasks.amazonaws.com" } }]
  })
}

resource "aws_iam_policy" "tasks" {
  count = local.has_definition ? 1 : 0

  name = var.name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "s3:GetObject", Resource = "arn:aws:s3:::shop/$${aws:userid}/*" }]
  })
}

resource "aws_iam_role_policy_attachment" "tasks" {
  count = local.has_definition ? 1 : 0

  role       = aws_iam_role.tasks[0].name
  policy_arn = aws_iam_policy.tasks[0].arn
}

resource "aws_ecs_task_definition" "this" {
  count = local.has_definition ? 1 : 0

  family                = var.name
  task_role_arn         = try(aws_iam_role.tasks[0].arn, null)
  container_definitions = jsonencode([for each in module.container : each.definition])
  track_latest          = var.track_latest
  skip_destroy          = var.skip_destroy

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_ecs_service" "this" {
  count = var.create_service && !var.ignore_task_definition_changes ? 1 : 0

  name            = var.name
  cluster         = "arn:aws:ecs:us-east-1:123456789012:cluster/shop"
  task_definition = local.definition
  desired_count   = var.desired_count

  lifecycle {
    ignore_changes = [desired_count]
  }
}

resource "aws_ecs_service" "ignore_task_definition" {
  count = var.create_service && var.ignore_task_definition_changes ? 1 : 0

  name            = var.name
  cluster         = "arn:aws:ecs:us-east-1:123456789012:cluster/shop"
  task_definition = local.definition
  desired_count   = var.desired_count

  lifecycle {
    ignore_changes = [desired_count, task_definition, load_balancer]
  }
}

resource "aws_appautoscaling_target" "this" {
  count = var.create_service ? 1 : 0

  service_namespace  = "ecs"
  scalable_dimension = "ecs:service:DesiredCount"
  resource_id        = "service/shop/${local.service_name}"
  min_capacity       = 0
  max_capacity       = 10
}

resource "aws_appautoscaling_policy" "this" {
  for_each = var.create_service ? { cpu = 60 } : {}

  name               = "${var.name}-${each.key}"
  policy_type        = "TargetTrackingScaling"
  service_namespace  = "ecs"
  scalable_dimension = "ecs:service:DesiredCount"
  resource_id        = aws_appautoscaling_target.this[0].resource_id

  target_tracking_scaling_policy_configuration {
    target_value = each.value

    predefined_metric_specification {
      predefined_metric_type = "ECSServiceAverageCPUUtilization"
    }
  }
}

output "name" {
  value = local.service_name
}

output "family" {
  value = try(aws_ecs_task_definition.this[0].family, null)
}

output "role_arn" {
  value = try(aws_iam_role.tasks[0].arn, null)
}

output "containers" {
  value = module.container
}

output "policies" {
  value = aws_appautoscaling_policy.this
}
