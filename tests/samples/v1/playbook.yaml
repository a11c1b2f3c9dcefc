name: sample
steps:
  - id: first
    uses: run
    with: {command: [sh, -c, "echo first >> log; echo 7"], capture: json, env: {API_TOKEN: not-in-the-hash}}
  - id: survey
    uses: ecs.survey
    with: {terraform: infra, service: aws_ecs_service.orders, ecspresso: deploy}
  - id: ignore
    uses: terraform.ignore_changes
    with:
      terraform: infra
      resources: ${{ steps.survey.outputs.ignore }}
  - id: skipped
    uses: pause
    with: {message: The sample skipped this.}
  - id: waiting
    uses: pause
    with: {message: The sample stopped here.}
  - id: last
    uses: run
    with: {command: [sh, -c, "echo ${{ steps.first.outputs.stdout }} >> log"]}
