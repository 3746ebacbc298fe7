"""Schedules, and the servers that run them and the console."""
