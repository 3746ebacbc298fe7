"""The flow behind every deployment."""

import logging
import time
from typing import Any

from prefect import flow
from prefect.runtime import flow_run
from prefect.states import Completed

from culicast.lifecycle.servers.orchestration import FLOW_PREFIX, flow_named
from culicast.lifecycle.servers.turns import turn
from culicast.lifecycle.workspace import Workspace


@flow(name=f"{FLOW_PREFIX}scheduled")
def scheduled(root: str, work: str, options: dict[str, Any]) -> Any:
    """Do the work of the flow with that entry point, unless another run has done it."""
    for name in ("culicast", "tools"):
        logging.getLogger(name).setLevel(logging.INFO)
    # A worker starts a run some seconds ahead, when its forecast would not be due yet.
    time.sleep(max(0, flow_run.scheduled_start_time.timestamp() - time.time()))
    job = f"{work} {options.get('model', '')}".strip()
    with turn(Workspace.at(root), job, flow_run.scheduled_start_time) as needed:
        if needed:
            return flow_named(work).fn(root, **options)
    return Completed(name="Skipped", message="Another run does this work, or has just done it.")
