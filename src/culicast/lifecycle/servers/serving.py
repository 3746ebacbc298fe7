"""Where a workspace's Prefect and MLflow are served."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import urlsplit

from culicast.lifecycle.presence import present, read_note
from culicast.lifecycle.workspace import Workspace

# The browser then refuses whatever the tools' pages would fetch from elsewhere.
PAGE_POLICY = (
    "Content-Security-Policy",
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'self'",
)
_NOTE = "up.json"
_PAGES = {
    "mlflow": ("CULICAST_MLFLOW_PAGE", "MLFLOW_TRACKING_URI"),
    "prefect": ("CULICAST_PREFECT_PAGE", "PREFECT_API_URL"),
}


def links(workspace: Workspace) -> dict[str, str | None]:
    """The address of each tool's page, with no secret in it, or None where it is not served."""
    variables = {**os.environ, **served(workspace)}
    return {
        tool: _page(variables.get(page) or variables.get(api, "").rstrip("/").removesuffix("/api"))
        for tool, (page, api) in _PAGES.items()
    }


def _page(address: str) -> str | None:
    parts = urlsplit(address)
    if parts.scheme not in ("http", "https"):
        return None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def served(workspace: Workspace) -> dict[str, str]:
    """The variables that reach the servers of a live `culicast up`."""
    try:
        variables, alive = read_note(workspace.secrets / _NOTE)
    except PermissionError:  # it is another user's
        return {}
    return variables if alive else {}


@contextmanager
def announced(workspace: Workspace, variables: Mapping[str, str]) -> Iterator[None]:
    path = workspace.make_secrets() / _NOTE
    with present(path, variables, mode=0o600):
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
