"""Inputs that are many files, from a folder and from services."""

import logging
from dataclasses import replace
from datetime import date
from pathlib import Path

import pandas as pd

from culicast.core.errors import InputError, some
from culicast.core.faults import Fault, despite_faults
from culicast.core.files import digest
from culicast.core.schema import FOLDERS, Order, Schema, Spelling
from culicast.core.tables import read_table
from culicast.lifecycle import catalog
from culicast.lifecycle.inputs.comparison import losses
from culicast.lifecycle.inputs.findings import failure_recorded
from culicast.lifecycle.inputs.origins import (
    Origin,
    absolute,
    in_local_time,
    read_origins,
    whole_location,
)
from culicast.lifecycle.inputs.validation import Candidate, validate
from culicast.lifecycle.storage import load_inputs
from culicast.lifecycle.workspace import Workspace
from culicast.sources.fetch import is_remote

log = logging.getLogger(__name__)


def whole_origin(workspace: Workspace, schema: Schema, origin: Origin) -> Origin:
    """Part `modis,copernicus,./folder` into its services and its one folder."""
    known = schema.collector.services if schema.collector else ()
    if schema.collector and schema.collector.listed:
        if is_remote(origin.location) or origin.since is not None:
            raise InputError(
                f"The source of {schema.name} is a table on this machine, with its files beside it"
            )
        return origin.model_copy(update={"location": absolute(origin.location)})
    if origin.spelling != Spelling():
        raise InputError(f"{schema.name} is not a table, so the options for tables do not apply")
    parts = origin.location.split(",")
    services = tuple(dict.fromkeys(p.strip().lower() for p in parts if p.strip().lower() in known))
    folder = ",".join(part for part in parts if part.strip().lower() not in known)
    if is_remote(folder) or not (Path(folder).expanduser().exists() if folder else services):
        raise InputError(
            f"The source of {schema.name} is not a folder on this machine or a service "
            f"({some(known, 10)}){'' if is_remote(folder) else f': {folder!r}'}"
        )
    if origin.since is not None and not services:
        raise InputError("--since applies only to a service")
    # From the summer before, since a forecast looks months back.
    since = (origin.since or date(first_event_year(workspace) - 1, 7, 1)) if services else None
    location = absolute(folder) if folder else ""
    return origin.model_copy(update={"location": location, "services": services, "since": since})


def first_event_year(workspace: Workspace) -> int:
    """It says how far back to ask a service."""
    events = load_inputs(workspace, catalog.event_inputs())
    if not events:
        first = catalog.event_inputs()[0]
        raise InputError(f"Add {first} first, or say with --since DATE where to start")
    return min(table["date"].min().year for table in events.values())


def collect(
    workspace: Workspace,
    schema: Schema,
    origin: Origin,
    location: str,
    areas: pd.DataFrame | None,
    wait_s: float = -1,
    force: bool = False,
) -> tuple[pd.DataFrame, list[str]]:
    """Bring the list up to date and validate it. Nothing stored changes until it is saved.

    `wait_s` is how long to wait for another command that is gathering this input.
    """
    name, faults = schema.name, list[Fault]()
    if schema.collector is None:
        raise InputError(f"{name} is one table")
    label = location if schema.collector.listed else name
    with failure_recorded(workspace, name, label):
        order = _order(workspace, schema, origin, location, areas)
        if schema.collector.listed:
            spelling = in_local_time(workspace, origin)
            listing = despite_faults(lambda: read_table(Path(location), schema, spelling), faults)
            order = replace(order, listing=listing, folder=Path(location).resolve().parent)
        with workspace.locked(f"input-{name}", wait_s):
            order = replace(order, earlier=load_inputs(workspace, [name]).get(name))
            table, warnings = schema.collector.collect(order)
    lost = losses(schema, order.earlier, table, areas, origin.spelling)
    warnings += validate(workspace, schema, Candidate(label, table, faults, lost), areas, force)
    for warning in warnings:
        log.warning("Warning: %s", warning)
    table.attrs[FOLDERS] = [str(order.stored), str(order.staging)]
    return table, warnings


def _order(
    workspace: Workspace, schema: Schema, origin: Origin, location: str, areas: pd.DataFrame | None
) -> Order:
    name, stored = schema.name, workspace.input_folder(schema.name)
    if location and not Path(location).exists():
        raise InputError(f"{location} does not exist; restore it, or add the input again")
    if location and Path(location).resolve().is_relative_to(stored):
        raise InputError(
            f"{location} is Culicast's own copy; name the folder that it was made from"
        )
    log.info("Reading %s from %s", name, origin.shown)
    recorded = read_origins(workspace).get(name)
    same_source = (
        recorded is not None
        and whole_location(workspace, recorded) == location
        and (recorded.services, recorded.since) == (origin.services, origin.since)
    )
    return Order(
        folder=Path(location) if location else None,
        services=origin.services,
        since=origin.since,
        areas=areas,
        earlier=None,
        same_source=same_source,
        stored=stored,
        # Storing one source's files must not throw away another's, which an `add` may be gathering.
        staging=workspace.staging(name) / digest(origin.services, origin.since, location),
    )
