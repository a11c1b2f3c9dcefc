site_name: migrator
theme: readthedocs
strict: true
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
nav:
  - index.md
  - concepts.md
  - How to:
      - audit.md
      - ecs-to-ecspresso.md
      - security-group-to-terraform.md
      - move-state.md
      - helm-to-argocd.md
      - pull-requests.md
      - environments.md
      - rollback.md
      - plugins.md
  - Reference:
      - running.md
      - playbooks.md
      - steps.md
      - python.md
      - supported.md
      - modules.md
      - pulumi.md
      - iam.md
      - recovery.md
      - sandbox.md
      - performance.md
      - architecture.md
