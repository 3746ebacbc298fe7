"""Judging versions, and acting on the verdicts."""
