name: migrator
description: Run a migration's playbook, or make its dry run, and put its report on the pull request.

inputs:
  command:
    description: "`plan`, `run` or `status`."
    required: true
  playbook:
    description: The playbook's file. For `status`, patterns such as `migrations/*.yaml`, one on each line.
    required: true
  environment:
    description: One of the playbook's environments.
    default: ""
  store:
    description: "`s3://BUCKET/PREFIX`, unless the playbook has a `store`."
    default: ""
  set:
    description: Inputs as `KEY=VALUE`, one on each line.
    default: ""
  reviewed:
    description: >-
      What `run` is held to: `pull-request` for the last dry run of the pull request that was merged as this commit,
      the path of a JSON report, or nothing.
    default: pull-request
  comment:
    description: Whether the report goes on the pull request.
    default: "true"
  token:
    description: "Needs `pull-requests: write` to comment, and `actions: read` to fetch the reviewed dry run."
    default: ${{ github.token }}

outputs:
  status:
    description: "`planned`, `done`, `failed`, `blocked` or `paused`. A paused run does not fail the job."
    value: ${{ steps.migrate.outputs.status }}
  exit-code:
    description: That of `migrate`.
    value: ${{ steps.migrate.outputs.exit-code }}
  report:
    description: The path of the JSON report.
    value: ${{ steps.migrate.outputs.report }}
  ready:
    description: For `status`, a matrix of the runs that are ready.
    value: ${{ steps.migrate.outputs.ready }}
  unfinished:
    description: For `status`, that matrix with the runs that wait for another environment.
    value: ${{ steps.migrate.outputs.unfinished }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        # A Pulumi program keeps the Python that the job has set up for it.
        update-environment: false

    - name: Install migrator
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/migrator"
        "$RUNNER_TEMP/migrator/bin/pip" install --quiet "${GITHUB_ACTION_PATH}[kubernetes]"

    - id: review
      name: Find the dry run that was reviewed
      if: inputs.command == 'run' && inputs.reviewed == 'pull-request'
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        MIGRATE_PLAYBOOK: ${{ inputs.playbook }}
        MIGRATE_ENVIRONMENT: ${{ inputs.environment }}
      run: exec "$RUNNER_TEMP/migrator/bin/python" -P -m migrator._cli.action find-review

    - if: steps.review.outputs.run-id != ''
      uses: actions/download-artifact@v4
      with:
        name: ${{ steps.review.outputs.artifact }}
        run-id: ${{ steps.review.outputs.run-id }}
        path: ${{ runner.temp }}/migrator-reviewed
        github-token: ${{ inputs.token }}

    - id: migrate
      name: migrate ${{ inputs.command }}
      shell: bash
      env:
        MIGRATE_COMMAND: ${{ inputs.command }}
        MIGRATE_PLAYBOOK: ${{ inputs.playbook }}
        MIGRATE_ENVIRONMENT: ${{ inputs.environment }}
        MIGRATE_STORE: ${{ inputs.store }}
        MIGRATE_SET: ${{ inputs.set }}
        MIGRATE_REVIEWED: ${{ inputs.reviewed }}
      # With `exec`, the signal of a cancelled job reaches migrator, which saves its checkpoint.
      run: exec "$RUNNER_TEMP/migrator/bin/python" -P -m migrator._cli.action migrate

    - if: always() && steps.migrate.outputs.report != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.migrate.outputs.artifact }}
        path: ${{ steps.migrate.outputs.folder }}
        overwrite: true

    - name: Comment
      if: always() && steps.migrate.outputs.report != '' && inputs.comment == 'true'
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        REPORT: ${{ steps.migrate.outputs.report }}
      run: exec "$RUNNER_TEMP/migrator/bin/python" -P -m migrator comment "$REPORT"
