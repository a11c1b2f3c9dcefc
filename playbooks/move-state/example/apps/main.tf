data "terraform_remote_state" "platform" {
  backend   = "kubernetes"
  workspace = "prod"
  config = {
    secret_suffix = "platform"
    config_path   = "../kubeconfig"
  }
}

output "database" {
  value = data.terraform_remote_state.platform.outputs.database
}
