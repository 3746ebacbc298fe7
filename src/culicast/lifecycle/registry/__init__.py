"""MLflow: model versions, their evidence, their aliases, and the log of who moved those."""
