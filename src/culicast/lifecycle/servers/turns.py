"""Keeping a deployment's runs from piling up, after downtime or behind a long training.

Prefect's own limits would not do: a killed run keeps its slot, where the system frees a lock.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

from culicast.core.errors import RefusedError
from culicast.core.files import read_json, write_json
from culicast.lifecycle.workspace import Workspace


@contextmanager
def turn(workspace: Workspace, job: str, due: datetime) -> Iterator[bool]:
    """Yield whether this run is needed: not if another that starts after `due` does its work."""
    last_good = workspace.state / "turns" / f"{job}.json"
    with ExitStack() as stack:
        try:
            with workspace.locked(f"{job} waiting", wait_s=0):
                stack.enter_context(workspace.locked(f"{job} running", wait_s=-1))
        except RefusedError:
            yield False
            return
        started = datetime.now(UTC)
        if last_good.exists() and due <= datetime.fromisoformat(read_json(last_good)) <= started:
            yield False
            return
        yield True
        write_json(last_good, started.isoformat())
