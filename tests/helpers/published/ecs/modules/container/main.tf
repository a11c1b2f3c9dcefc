variable "name" {}
variable "image" {}

resource "aws_cloudwatch_log_group" "this" {
  count = 1

  name              = "/ecs/${var.name}"
  retention_in_days = 7
}

output "definition" {
  value = { name = "app", image = var.image, memory = 128, command = tolist(["serve"]) }
}

output "log_group_name" {
  value = aws_cloudwatch_log_group.this[0].name
}
