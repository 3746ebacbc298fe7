"""Ray: a private one or a team's, for tasks and for Ray Train."""
