provider "helm" {
  kubernetes = {
    config_path = "../kubeconfig"
  }
}

variable "chart_repository" {
  type = string
}

variable "namespace" {
  default = "shop"
}

variable "payment_key" {
  type      = string
  sensitive = true
}

resource "helm_release" "storefront" {
  name             = "storefront"
  namespace        = var.namespace
  create_namespace = true
  repository       = var.chart_repository
  chart            = "storefront"
  version          = "1.0.0"

  values = [yamlencode({ greeting = "no", banner = null })]

  set = [
    { name = "replicas", value = 2 },
    { name = "largestUpload", value = 10000000 },
  ]

  set_sensitive = [{ name = "payments.merchant", value = var.payment_key }]
}

output "storefront_namespace" {
  value = helm_release.storefront.namespace
}
