# Puts the dry run of each unfinished migration on the pull request. It only reads.
name: Migration dry runs

on:
  pull_request:
    # The same paths as in migrate-run.yml, which needs this dry run.
    paths: ["migrations/**", "infra/**", "pulumi/**", "deploy/**"]

permissions:
  contents: read
  id-token: write
  pull-requests: write

concurrency:
  group: migrate-plan-${{ github.ref }}
  cancel-in-progress: true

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
