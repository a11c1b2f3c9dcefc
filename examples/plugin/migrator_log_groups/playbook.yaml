name: log-groups-to-terraform
description: Hand CloudWatch log groups from the script that sets their retention to Terraform.
inputs:
  terraform: {type: [string, map], description: The Terraform root.}
  state: {type: string, description: The script's log-groups.json.}
  names: {type: list, description: The log groups.}
steps:
  - id: adopt
    uses: log_groups.adopt
    with:
      terraform: ${{ inputs.terraform }}
      names: ${{ inputs.names }}
  - id: release
    uses: log_groups.release
    with:
      state: ${{ inputs.state }}
      names: ${{ inputs.names }}
  - id: verify
    uses: terraform.clean
    with:
      terraform: ${{ inputs.terraform }}
