# After a merge, runs what is ready in each environment in turn. To resume after a long wait, re-run the workflow.
name: Migrations

on:
  push:
    branches: [main]
    paths: ["migrations/**", "infra/**"]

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
