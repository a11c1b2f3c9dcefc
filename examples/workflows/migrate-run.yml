# After a merge, runs what is ready in each environment in turn. To resume after a long wait, re-run the workflow.
# A pause fails no job: it is the playbook's `requires` that holds the next environment back.
name: Migrations

on:
  push:
    branches: [main]
    # Every folder that a migration waits for: its playbook, Terraform, Pulumi and ecspresso.
    paths: ["migrations/**", "infra/**", "pulumi/**", "deploy/**"]

permissions:
  actions: read
  contents: read
  id-token: write
  pull-requests: write

concurrency:
  group: migrate-run

jobs:
  dev:
    uses: ./.github/workflows/migrate-environment.yml
    with:
      environment: dev

  staging:
    needs: dev
    uses: ./.github/workflows/migrate-environment.yml
    with:
      environment: staging

  prod:
    needs: staging
    uses: ./.github/workflows/migrate-environment.yml
    with:
      environment: prod
