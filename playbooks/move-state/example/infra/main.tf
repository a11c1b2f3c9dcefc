terraform {
  backend "kubernetes" {
    secret_suffix = "platform"
    config_path   = "../kubeconfig"
  }
}

resource "terraform_data" "database" {
  input = { name = "shop-${terraform.workspace}", password = "made-up-for-the-example" }
}

# Production has more than fits into one Secret.
resource "terraform_data" "certificates" {
  count = terraform.workspace == "prod" ? 30 : 1
  input = [for line in range(1000) : base64sha512("${count.index} ${line}")]
}

output "database" {
  value = terraform_data.database.output.name
}
