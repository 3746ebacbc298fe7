"""The ingestion flow, and the reading of sources that the other flows begin with."""

import logging
from collections.abc import Collection
from typing import Any

import pandas as pd
from prefect import flow

from culicast.core.areas import AREAS
from culicast.core.errors import CulicastError
from culicast.core.language import Message
from culicast.lifecycle import catalog, pipeline
from culicast.lifecycle.inputs import ingestion
from culicast.lifecycle.inputs.origins import read_origins
from culicast.lifecycle.workspace import Workspace
from culicast_flows.running import running
from culicast_flows.tasks import step

log = logging.getLogger("culicast.flows")
store = step(ingestion.store, "version inputs")


def read_inputs(
    workspace: Workspace,
    names: Collection[str],
    dispensable: Collection[str] = (),
    wait_s: float = -1,
) -> tuple[dict[str, pd.DataFrame], list[str], dict[str, CulicastError]]:
    """Read and validate those that were added: the tables, notes, and the dispensable failures."""
    tables: dict[str, pd.DataFrame] = {}
    notes: list[str] = []
    failed: dict[str, CulicastError] = {}
    added = read_origins(workspace)
    for name in catalog.inputs():
        if name not in names or name not in added:
            continue
        try:
            reading = step(ingestion.read_input, f"read {name}")(
                workspace, name, tables.get(AREAS.name), wait_s
            )
        except CulicastError as error:
            if name not in dispensable:
                raise
            log.warning("%s", error)
            notes.append(
                Message(
                    "The {name} source failed, so the last good {name} data stand in for it.",
                    name=name,
                )
            )
            failed[name] = error
        else:
            tables[name] = reading.table
            notes += reading.notes
    return tables, notes, failed


@flow(name="ingest")
def ingest(root: str) -> list[dict[str, Any]]:
    """Read every source anew, and version what has changed."""
    workspace = Workspace.at(root)
    with pipeline.exclusive(workspace, wait_s=-1), running(workspace, "ingest"):
        # One source that is down must not cost the day's data of the others.
        others = catalog.inputs().keys() - {AREAS.name}
        tables, _, failed = read_inputs(workspace, catalog.inputs(), dispensable=others)
        store(workspace, tables)
        if failed:
            raise next(iter(failed.values()))
    return [{"input": name, "rows": len(table)} for name, table in tables.items()]
