"""Reading inputs from their sources, validating them, and keeping the good ones."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import pandas as pd

from culicast.core.areas import AREAS, read_areas
from culicast.core.errors import InputError, some
from culicast.core.schema import Schema, Tables
from culicast.core.tables import UNREAD, about, read_table
from culicast.lifecycle import catalog, pipeline
from culicast.lifecycle.inputs import collecting
from culicast.lifecycle.inputs.origins import (
    OPEN_METEO,
    Origin,
    absolute,
    forget_origin,
    read_origins,
    record_origin,
    whole_location,
)
from culicast.lifecycle.inputs.validation import validate
from culicast.lifecycle.storage import lacks_files, load_inputs, save_input, stored_inputs
from culicast.lifecycle.workspace import Workspace
from culicast.sources.fetch import fetched, is_remote, without_secrets

_YEARS_BEFORE = 2  # the first season needs some years to be compared with

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reading:
    table: pd.DataFrame
    notes: Sequence[str]  # for readers of a forecast too
    unread: Sequence[str] = ()
    warnings: Sequence[str] = ()  # for whoever keeps the source


def add_input(workspace: Workspace, name: str, origin: Origin) -> Reading:
    """Read and validate a new source. Only then does it replace the old one."""
    schema = catalog.inputs().get(name)
    if schema is None:
        raise InputError(f"There is no input {name!r}; the inputs are {some(catalog.inputs(), 20)}")
    if origin.complete_through is not None and not schema.open_ended:
        raise InputError(f"--complete-through does not apply to {name}")
    if origin.complete_through is not None and origin.complete_through > date.today():
        raise InputError("--complete-through cannot be a day that has not come yet")
    if schema.collector is not None:
        origin = collecting.whole_origin(workspace, schema, origin)
    elif origin.location == OPEN_METEO:
        if name != (served := catalog.TABLE_SERVICES[OPEN_METEO]):
            raise InputError(f"{OPEN_METEO} is a source of {served}, not of {name}")
        since = origin.since or date(collecting.first_event_year(workspace) - _YEARS_BEFORE, 1, 1)
        origin = origin.model_copy(update={"since": since})
    elif origin.since is not None:
        raise InputError("--since applies only to a service")
    elif not is_remote(origin.location):
        origin = origin.model_copy(update={"location": absolute(origin.location)})

    reading = _read(workspace, schema, origin, origin.location, stored(workspace, AREAS.name))
    # Gathering many files may have taken hours, which is worth waiting for a run to end.
    with pipeline.exclusive(workspace, wait_s=-1 if schema.collector else pipeline.BRIEF_WAIT_S):
        if lacks_files(reading.table):  # that run has replaced some that were to be reused
            reading = _read(
                workspace, schema, origin, origin.location, stored(workspace, AREAS.name)
            )
        store(workspace, {name: reading.table})
        record_origin(workspace, name, origin)
    return reading


def remove_input(workspace: Workspace, name: str) -> None:
    """The source is untouched, and versions trained on its data can still be reproduced."""
    if name not in read_origins(workspace):
        raise InputError(f"{name!r} has not been added; see `culicast status`")
    with pipeline.exclusive(workspace):
        path, folder = workspace.input_file(name), workspace.input_folder(name)
        for each in (path, folder):
            pipeline.pointer(each).unlink(missing_ok=True)
        if stored_inputs(workspace, [name]):
            path.unlink()
            shutil.rmtree(folder, ignore_errors=True)
        shutil.rmtree(workspace.staging(name), ignore_errors=True)
        pipeline.write_plan(workspace)
        forget_origin(workspace, name)


def read_input(
    workspace: Workspace, name: str, areas: pd.DataFrame | None, wait_s: float = -1
) -> Reading:
    """Read a recorded source anew, and validate it."""
    origin = read_origins(workspace)[name]
    location = whole_location(workspace, origin)
    return _read(workspace, catalog.inputs()[name], origin, location, areas, wait_s)


def stored(workspace: Workspace, name: str) -> pd.DataFrame | None:
    """The last good data."""
    return load_inputs(workspace, [name]).get(name)


def store(workspace: Workspace, tables: Tables) -> None:
    """The caller holds `pipeline.exclusive`."""
    for name, table in tables.items():
        save_input(workspace, name, table)
    pipeline.track(workspace, list(tables))
    pipeline.write_plan(workspace)


def _read(
    workspace: Workspace,
    schema: Schema,
    origin: Origin,
    location: str,
    areas: pd.DataFrame | None,
    wait_s: float = -1,
) -> Reading:
    if schema.collector is not None:
        listed, warnings = collecting.collect(workspace, schema, origin, location, areas, wait_s)
        return Reading(listed, (), listed.attrs.pop(UNREAD, []), warnings)
    label = without_secrets(location)
    log.info("Reading %s from %s", schema.name, label)
    notes: list[str] = []
    if location == OPEN_METEO:
        from culicast.sources.open_meteo import fetch_weather

        if areas is None or origin.since is None:
            raise InputError(f"Add areas first, and then weather from {OPEN_METEO}")
        cache = workspace.state / "cache" / OPEN_METEO
        table, notes = fetch_weather(areas, origin.since, date.today(), cache)
    else:
        with fetched(location) as path:
            if schema.polygons:
                table = read_areas(path, origin.spelling, label)
            else:
                table = read_table(path, schema, origin.spelling, label)
    unread = table.attrs.pop(UNREAD, [])
    if schema.locate is not None and areas is not None:
        with about(label):
            table = schema.locate(table, areas)
    if schema.unique and not schema.polygons:
        table = table.drop_duplicates()  # overlapping exports repeat rows, which is no conflict
    validate(workspace, schema, table, label, areas)
    if origin.complete_through is not None:
        table.attrs["complete_through"] = origin.complete_through.isoformat()
    for note in notes:
        log.warning(note)
    return Reading(table, notes, unread)
