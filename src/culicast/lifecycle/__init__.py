"""The lifecycle that every model goes through, on Prefect, GX, DVC, Ray and MLflow."""

from culicast.lifecycle.environment import keep_tools_private

# The tools read these settings as they are imported, and every import of one passes here first.
keep_tools_private()
