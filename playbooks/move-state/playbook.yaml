name: move-state
description: Move the state of every workspace to another backend, and fence the old copies.

inputs:
  terraform:
    type: [string, map]
    description: The Terraform root.
  to:
    type: map
    description: The new backend, as `{type, config}`.
  from:
    type: map
    default: null
    description: The old backend. By default, the one in the code.
  workspace_var_files:
    type: map
    default: {}
    description: By workspace, the variable files that its plan needs.

steps:
  - id: move
    name: Copy each state under its lock, prove its plan unchanged, and fence the old copy
    uses: backend.move
    with:
      terraform: ${{ inputs.terraform }}
      to: ${{ inputs.to }}
      from: ${{ inputs.from }}
      workspace_var_files: ${{ inputs.workspace_var_files }}
    # An apply without a lock can write over a fence.
    recheck: true
    on_failure:
      note: >-
        Each state is whole: at the old place, or behind a fence there at the new one. Do not edit the backend block.
        Run again, which also frees any lock that this run has left.

  - id: edit
    name: Name the new backend in the code, and in what reads the state
    uses: backend.edit
    with:
      terraform: ${{ inputs.terraform }}
      to: ${{ inputs.to }}
      from: ${{ steps.move.outputs.from }}
      workspaces: ${{ steps.move.outputs.workspaces }}
    on_failure:
      note: The state has moved, and Terraform goes to the old place until the code names the new backend. Run again.

  - id: reconfigure
    name: Point this checkout at it
    uses: backend.reconfigure
    with:
      terraform: ${{ inputs.terraform }}
      to: ${{ inputs.to }}
    recheck: true
    on_failure:
      note: The move is made. `terraform init -reconfigure` does the same as this step.

outputs:
  workspaces: ${{ steps.move.outputs.workspaces }}
