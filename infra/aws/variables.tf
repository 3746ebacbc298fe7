variable "region" {
  description = "The cluster's region."
  type        = string
}

variable "cluster" {
  description = "The name of an EKS cluster with the Pod Identity agent."
  type        = string
}

variable "name" {
  description = "The name of the bucket, which must be unique in all AWS, and of the rest."
  type        = string

  validation {
    condition     = can(regex("^[a-z](-?[a-z0-9]){2,24}$", var.name))
    error_message = "Use 3 to 25 lower-case letters or digits, a letter first, with single hyphens between them."
  }
}

variable "database_subnets" {
  description = "Private subnets of the cluster's VPC, in at least two zones."
  type        = list(string)
}

variable "database_class" {
  description = "The size of the database's machine."
  type        = string
  default     = "db.t4g.small"
}
