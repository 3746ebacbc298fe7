resource "aws_db_subnet_group" "this" {
  name       = var.name
  subnet_ids = var.database_subnets
}

resource "aws_security_group" "database" {
  name   = "${var.name}-database"
  vpc_id = data.aws_vpc.this.id
}

resource "aws_vpc_security_group_ingress_rule" "from_cluster" {
  security_group_id            = aws_security_group.database.id
  referenced_security_group_id = data.aws_eks_cluster.this.vpc_config[0].cluster_security_group_id
  ip_protocol                  = "tcp"
  from_port                    = 5432
  to_port                      = 5432
}

resource "aws_db_instance" "this" {
  identifier     = var.name
  engine         = "postgres"
  engine_version = "18"
  instance_class = var.database_class

  # RDS keeps the password in Secrets Manager, so it never enters OpenTofu's state.
  username                    = "postgres"
  manage_master_user_password = true

  db_subnet_group_name   = aws_db_subnet_group.this.name
  vpc_security_group_ids = [aws_security_group.database.id]
  publicly_accessible    = false

  storage_type          = "gp3"
  storage_encrypted     = true
  allocated_storage     = 20
  max_allocated_storage = 200

  backup_retention_period   = 30
  deletion_protection       = true
  final_snapshot_identifier = "${var.name}-final"
}
