"""Culicast's Prefect flows. They are thin: each task is a plain function of the lifecycle."""

import culicast.lifecycle  # noqa: F401  (turns telemetry off before Prefect is imported)
