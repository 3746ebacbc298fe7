"""Choosing, issuing, recording, scoring and copying out forecasts."""
