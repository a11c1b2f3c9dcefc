# One environment of migrate-run.yml. Each run is held to the dry run of the pull request that was merged.
name: Migrations of one environment

on:
  workflow_call:
    inputs:
      environment:
        type: string
        required: true

jobs:
  find:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.status.outputs.ready }}
    steps:
      - uses: actions/checkout@v4
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.MIGRATE_READ_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - id: status
        uses: YOUR-ORG/migrator@main
        with:
          command: status
          playbook: migrations/*.yaml
          environment: ${{ inputs.environment }}

  run:
    name: run ${{ matrix.name }} ${{ matrix.environment }}
    needs: find
    if: fromJSON(needs.find.outputs.matrix).include[0] != null
    runs-on: ubuntu-latest
    environment: ${{ inputs.environment }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.find.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v4
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.MIGRATE_WRITE_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
      - uses: YOUR-ORG/migrator@main
        with:
          command: run
          playbook: ${{ matrix.playbook }}
          environment: ${{ matrix.environment }}
