terraform {
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 5.37"
    }
  }

  backend "s3" {
    bucket       = "shop-terraform-state"
    key          = "shop.tfstate"
    region       = "us-east-1"
    use_lockfile = true
  }
}

provider "aws" {
  region = "us-east-1"

  default_tags {
    tags = { ManagedBy = "terraform" }
  }
}

variable "payment_gateway" {
  description = "The merchant account at the payment gateway. The default is made up."
  type        = string
  sensitive   = true
  default     = "merchant-4711-example"
}

resource "aws_vpc" "shop" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "private" {
  vpc_id     = aws_vpc.shop.id
  cidr_block = "10.0.1.0/24"
}

resource "aws_ecs_cluster" "shop" {
  name = "shop"
}
