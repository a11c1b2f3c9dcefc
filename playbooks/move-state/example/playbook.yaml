name: state-to-s3
steps:
  - id: state
    uses: move-state
    with:
      terraform: infra
      to:
        type: s3
        config:
          bucket: shop-terraform-state
          key: platform.tfstate
          region: us-east-1
          encrypt: true
          use_lockfile: true
