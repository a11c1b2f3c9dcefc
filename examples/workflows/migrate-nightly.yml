# Lists every migration, and fails when an unfinished one has become blocked. It only reads.
name: Migration check

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read
  id-token: write

jobs:
  find:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.status.outputs.unfinished }}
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

  plan:
    name: plan ${{ matrix.name }} ${{ matrix.environment }}
    needs: find
    if: fromJSON(needs.find.outputs.matrix).include[0] != null
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.find.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v4
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.MIGRATE_READ_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
      - uses: YOUR-ORG/migrator@main
        with:
          command: plan
          playbook: ${{ matrix.playbook }}
          environment: ${{ matrix.environment }}
          comment: false
