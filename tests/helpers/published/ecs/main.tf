# In the shape of the top module of terraform-aws-modules/ecs: a map of services, each with the service module's inputs.
variable "create" {
  default = true
}

variable "services" {
  type = map(object({
    image                          = string
    create_service                 = optional(bool)
    create_task_definition         = optional(bool)
    task_definition_arn            = optional(string)
    ignore_task_definition_changes = optional(bool)
    track_latest                   = optional(bool)
    skip_destroy                   = optional(bool)
  }))
  default = null
}

module "service" {
  source   = "./modules/service"
  for_each = var.create && var.services != null ? var.services : {}

  name                           = each.key
  image                          = each.value.image
  create_service                 = each.value.create_service
  create_task_definition         = each.value.create_task_definition
  task_definition_arn            = each.value.task_definition_arn
  ignore_task_definition_changes = each.value.ignore_task_definition_changes
  track_latest                   = each.value.track_latest
  skip_destroy                   = each.value.skip_destroy
}

output "services" {
  value = module.service
}
