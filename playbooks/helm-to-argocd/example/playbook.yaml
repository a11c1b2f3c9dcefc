name: storefront-to-argocd
steps:
  - uses: helm-to-argocd
    with:
      terraform: infra
      release: helm_release.storefront
      application: apps/storefront.yaml
