name: orders-to-ecspresso
inputs:
  method:
    choices: [ignore-changes, track-latest, whole-service]
    default: whole-service
  task_definition:
    choices: [keep, remove]
    default: keep
edits: local # the example is nobody else's code, so no merge need come before the state write
steps:
  - id: orders
    uses: ecs-to-ecspresso
    with:
      terraform: infra
      service: aws_ecs_service.orders
      ecspresso: deploy/orders
      method: ${{ inputs.method }}
      task_definition: ${{ inputs.task_definition }}
