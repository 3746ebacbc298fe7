# `tofu test`, against a stand-in for AWS.

mock_provider "aws" {
  mock_data "aws_eks_cluster" {
    defaults = {
      vpc_config = [{
        vpc_id                    = "vpc-1"
        cluster_security_group_id = "sg-1"
        endpoint_private_access   = true
        endpoint_public_access    = false
        public_access_cidrs       = []
        security_group_ids        = []
        subnet_ids                = []
      }]
      kubernetes_network_config = [{
        service_ipv4_cidr      = "172.20.0.0/16"
        service_ipv6_cidr      = ""
        ip_family              = "ipv4"
        elastic_load_balancing = []
      }]
    }
  }
  mock_data "aws_vpc" {
    defaults = { cidr_block_associations = [{ association_id = "a", cidr_block = "10.0.0.0/16", state = "associated" }] }
  }
  mock_data "aws_prefix_list" {
    defaults = { cidr_blocks = ["192.0.2.0/24"] }
  }
  mock_resource "aws_s3_bucket" {
    defaults = { arn = "arn:aws:s3:::example" }
  }
  mock_resource "aws_iam_role" {
    defaults = { arn = "arn:aws:iam::123456789012:role/example" }
  }
  mock_resource "aws_db_instance" {
    defaults = { master_user_secret = [{ secret_arn = "arn", kms_key_id = "", secret_status = "active" }] }
  }
}

variables {
  region           = "eu-south-1"
  cluster          = "example"
  name             = "example"
  database_subnets = ["subnet-1", "subnet-2"]
}

run "least_privilege" {
  assert {
    condition = toset(flatten(jsondecode(aws_iam_role_policy.bucket["ray-worker"].policy).Statement[*].Resource)) == toset([
      "arn:aws:s3:::example", "arn:aws:s3:::example/checkpoints/*"
    ])
    error_message = "Ray's workers reach more than checkpoints."
  }

  assert {
    condition     = aws_db_instance.this.password == null && !aws_db_instance.this.publicly_accessible
    error_message = "The database is public, or its password is in the state."
  }

  assert {
    condition = toset(flatten([
      for document in slice(split("---\n", output.site), 1, 5) : yamldecode(document).spec.egress[0].to[*].ipBlock.cidr
    ])) == toset(["10.0.0.0/16", "172.20.0.0/16", "192.0.2.0/24", "169.254.170.23/32"])
    error_message = "The servers have a route to somewhere else."
  }
}
