"""One alias change at a time. MLflow itself lets the last writer win."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from culicast.core.errors import RefusedError
from culicast.lifecycle.registry.versions import Registry

_LEASE_S = 120  # a ticket not renewed for so long was left by a process that died
_WAIT_S = _LEASE_S + 60
_POLL_S = 0.1


def alias_lock(registry: Registry, model: str) -> AbstractContextManager[None]:
    if registry.is_embedded:
        return registry.workspace.locked(f"{model}-aliases", _WAIT_S)
    return _ticket_lock(registry, f"culicast-lock-{model}")


@contextmanager
def _ticket_lock(registry: Registry, queue: str) -> Iterator[None]:
    """Queue by version number, which every MLflow backend hands out once and in order.

    A database's own locks would not do: through a tracking server, the database is out of reach.
    """
    from mlflow.exceptions import MlflowException

    client = registry.client
    registry.ensure_registered(queue)
    # A version must come from a run, so all tickets cite one empty run.
    experiment = registry.experiment(queue)
    while not (runs := client.search_runs([experiment], max_results=1)):
        client.set_terminated(client.create_run(experiment).info.run_id)
    run = runs[0].info
    refusal = RefusedError("Another alias change holds the registry's lock; try again shortly")
    deadline = time.monotonic() + _WAIT_S

    def pause(turns: int = 1) -> None:
        if time.monotonic() > deadline:
            raise refusal
        time.sleep(turns * _POLL_S)

    while True:
        try:
            ticket = client.create_model_version(queue, run.artifact_uri, run.run_id)
            break
        except MlflowException as error:
            if "creation error" not in str(error):  # MLflow's words for losing the race to a number
                raise
            pause()
    try:
        while True:
            # Renewing the ticket also tells the registry's time; machines' clocks differ.
            now_ms = _renewed(client.update_model_version(queue, ticket.version, ""))
            ahead = sum(
                int(other.version) < int(ticket.version)
                and now_ms - _renewed(other) < 1000 * _LEASE_S
                for other in client.search_model_versions(f"name = '{queue}'")
            )
            if not ahead:
                break
            pause(ahead)
        yield
    finally:
        client.delete_model_version(queue, ticket.version)


def _renewed(ticket: Any) -> int:
    return int(ticket.last_updated_timestamp)
