name: canaries-to-terraform
inputs:
  strategy:
    choices: [adopt, replace]
    default: replace
steps:
  - id: canaries
    uses: security-group-to-terraform
    with:
      pulumi: {dir: monitoring, stack: prod}
      group: canaries
      terraform: infra
      address: aws_security_group.canaries
      strategy: ${{ inputs.strategy }}
      config_key: securityGroupId
