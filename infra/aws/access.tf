# A role for each service account. Pod Identity needs no stored key, and no instance metadata.

locals {
  writes = {
    mlflow     = ["mlflow"]
    workspace  = ["dvc", "published", "checkpoints"]
    ray-head   = ["checkpoints"]
    ray-worker = ["checkpoints"]
  }
  only_reads = { workspace = ["inputs"] }
}

resource "aws_iam_role" "this" {
  for_each = local.writes
  name     = "${var.name}-${each.key}"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "pods.eks.amazonaws.com" }
      Action    = ["sts:AssumeRole", "sts:TagSession"]
      Condition = {
        StringEquals = {
          "aws:RequestTag/eks-cluster-arn"            = data.aws_eks_cluster.this.arn
          "aws:RequestTag/kubernetes-namespace"       = local.namespace
          "aws:RequestTag/kubernetes-service-account" = each.key
        }
      }
    }]
  })
}

resource "aws_iam_role_policy" "bucket" {
  for_each = local.writes
  name     = "bucket"
  role     = aws_iam_role.this[each.key].id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      {
        # On the whole bucket: without that, S3 reports a missing object as forbidden.
        Effect   = "Allow"
        Action   = ["s3:ListBucket"]
        Resource = [aws_s3_bucket.this.arn]
      },
      {
        Effect = "Allow"
        Action = ["s3:GetObject"]
        Resource = [
          for prefix in concat(each.value, lookup(local.only_reads, each.key, [])) :
          "${aws_s3_bucket.this.arn}/${prefix}/*"
        ]
      },
      {
        Effect   = "Allow"
        Action   = ["s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]
        Resource = [for prefix in each.value : "${aws_s3_bucket.this.arn}/${prefix}/*"]
      },
    ]
  })
}

resource "aws_eks_pod_identity_association" "this" {
  for_each        = local.writes
  cluster_name    = var.cluster
  namespace       = local.namespace
  service_account = each.key
  role_arn        = aws_iam_role.this[each.key].arn
}
