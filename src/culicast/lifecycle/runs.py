"""The outcome of each flow's last run, so that `status` need not start Prefect to tell it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from culicast.core.errors import CulicastError
from culicast.core.files import read_json, write_json
from culicast.lifecycle.clock import now
from culicast.lifecycle.workspace import Workspace


@contextmanager
def recorded(workspace: Workspace, flow: str) -> Iterator[None]:
    path = workspace.state / "runs" / f"{flow}.json"
    # A killed run never gets to say more than this.
    run = {"started": now(), "ended": None, "state": "unfinished", "error": None}
    write_json(path, run)
    try:
        yield
    except Exception as error:
        told = str(error) if isinstance(error, CulicastError) else type(error).__name__
        write_json(path, run | {"ended": now(), "state": "failed", "error": told})
        raise
    write_json(path, run | {"ended": now(), "state": "completed"})


def last_runs(workspace: Workspace) -> dict[str, Any]:
    return {p.stem: read_json(p) for p in sorted((workspace.state / "runs").glob("*.json"))}
