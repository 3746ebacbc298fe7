data "aws_prefix_list" "s3" {
  name = "com.amazonaws.${var.region}.s3"
}

locals {
  vpc      = data.aws_vpc.this.cidr_block_associations[*].cidr_block
  services = data.aws_eks_cluster.this.kubernetes_network_config[0].service_ipv4_cidr

  routes = {
    to-database     = { key = "app", pods = ["mlflow", "prefect"], port = 5432, blocks = local.vpc }
    to-s3           = { key = "app", pods = ["mlflow", "ray"], port = 443, blocks = data.aws_prefix_list.s3.cidr_blocks }
    to-pod-identity = { key = "app", pods = ["mlflow", "ray"], port = 80, blocks = ["169.254.170.23/32"] }
    to-kubernetes   = { key = "ray.io/node-type", pods = ["head"], port = 443, blocks = concat(local.vpc, [local.services]) }
  }

  network_policies = [for name, route in local.routes : {
    apiVersion = "networking.k8s.io/v1"
    kind       = "NetworkPolicy"
    metadata   = { name = name, namespace = local.namespace }
    spec = {
      podSelector = { matchExpressions = [{ key = route.key, operator = "In", values = route.pods }] }
      policyTypes = ["Egress"]
      egress = [{
        to    = [for block in route.blocks : { ipBlock = { cidr = block } }]
        ports = [{ port = route.port }]
      }]
    }
  }]

  settings = {
    apiVersion = "v1"
    kind       = "ConfigMap"
    metadata   = { name = "site", namespace = local.namespace }
    data = {
      AWS_REGION         = var.region
      AWS_DEFAULT_REGION = var.region
      BUCKET             = var.name
      # Without the region, Arrow would ask for it at an address that Ray cannot reach.
      CULICAST_RAY_STORAGE = "s3://${var.name}/checkpoints?region=${var.region}"
      PGHOST               = aws_db_instance.this.address
      PGSSLMODE            = "require"
    }
  }
}

output "site" {
  description = "What infra/kubernetes needs to know of this account, for kubectl apply."
  value       = join("---\n", [for each in concat([local.settings], local.network_policies) : yamlencode(each)])
}

output "database_host" {
  description = "Where to run docker/databases.sql."
  value       = aws_db_instance.this.address
}

output "database_secret" {
  description = "The entry in Secrets Manager that holds the administrator's password."
  value       = aws_db_instance.this.master_user_secret[0].secret_arn
}
