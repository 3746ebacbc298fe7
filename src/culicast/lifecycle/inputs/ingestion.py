"""Reading inputs from their sources, validating them, and keeping the good ones."""

import logging
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path

import pandas as pd

from culicast.core.areas import AREAS, read_areas
from culicast.core.errors import InputError, some
from culicast.core.faults import Fault, despite_faults
from culicast.core.schema import Schema, Tables
from culicast.core.tables import UNREAD, read_table
from culicast.lifecycle import catalog, pipeline
from culicast.lifecycle.inputs import collecting, findings
from culicast.lifecycle.inputs.comparison import losses
from culicast.lifecycle.inputs.origins import (
    OPEN_METEO,
    Origin,
    absolute,
    conceal_urls,
    forget_origin,
    in_local_time,
    read_origins,
    record_origin,
    whole_location,
)
from culicast.lifecycle.inputs.rolling import gap_notes, with_history
from culicast.lifecycle.inputs.validation import Candidate, validate
from culicast.lifecycle.storage import lacks_files, load_inputs, save_input, stored_inputs
from culicast.lifecycle.workspace import Workspace
from culicast.sources.fetch import fetched, is_remote, without_secrets

_LIKE_A_URL = r"(?i)https?\W|[\w-]+(\.[\w-]+)+(:\d+)?/"
_YEARS_BEFORE = 2  # the first season needs some years to be compared with

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reading:
    table: pd.DataFrame
    notes: Sequence[str]  # for readers of a forecast too
    unread: Sequence[str] = ()
    warnings: Sequence[str] = ()  # for whoever keeps the source


def add_input(workspace: Workspace, name: str, origin: Origin, force: bool = False) -> Reading:
    """Read and validate a new source. Only then does it replace the old one.

    With `force`, it may lack data that are stored.
    """
    schema = catalog.inputs().get(name)
    if schema is None:
        raise InputError(f"There is no input {name!r}; the inputs are {some(catalog.inputs(), 20)}")
    if origin.complete_through is not None and not schema.open_ended:
        raise InputError(f"--complete-through does not apply to {name}")
    if origin.complete_through is not None and origin.complete_through > date.today():
        raise InputError("--complete-through cannot be a day that has not come yet")
    if origin.rolling and not schema.can_roll:
        raise InputError(f"--rolling applies only to a table of dated rows, which {name} is not")
    if origin.rolling and schema.locate and not stored_inputs(workspace, [AREAS.name]):
        raise InputError("Add areas first: with --rolling, a row keeps the area that it first gets")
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
        if re.match(_LIKE_A_URL, origin.location) and not Path(origin.location).exists():
            raise InputError("The source is no file; a URL starts with https://")  # not quoted
        origin = origin.model_copy(update={"location": absolute(origin.location)})

    def read() -> Reading:
        areas = stored(workspace, AREAS.name)
        return _read(workspace, schema, origin, origin.location, areas, force=force)

    reading = read()
    # Gathering many files may have taken hours, which is worth waiting for a run to end.
    with pipeline.exclusive(workspace, wait_s=-1 if schema.collector else pipeline.BRIEF_WAIT_S):
        if lacks_files(reading.table):  # that run has replaced some that were to be reused
            reading = read()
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
        findings.forget(workspace, name)


def read_input(
    workspace: Workspace, name: str, areas: pd.DataFrame | None, wait_s: float = -1
) -> Reading:
    """Read a recorded source anew, and validate it."""
    origin = read_origins(workspace)[name]
    with findings.failure_recorded(workspace, name, origin.shown):
        location = whole_location(workspace, origin)
    return _read(workspace, catalog.inputs()[name], origin, location, areas, wait_s)


def stored(workspace: Workspace, name: str) -> pd.DataFrame | None:
    """The last good data."""
    return load_inputs(workspace, [name]).get(name)


def store(workspace: Workspace, tables: Tables) -> None:
    """The caller holds `pipeline.exclusive`."""
    for name, table in tables.items():
        save_input(workspace, name, table)
    conceal_urls(workspace)
    pipeline.track(workspace, list(tables))
    pipeline.write_plan(workspace)


def _read(
    workspace: Workspace,
    schema: Schema,
    origin: Origin,
    location: str,
    areas: pd.DataFrame | None,
    wait_s: float = -1,
    force: bool = False,
) -> Reading:
    if schema.collector is not None:
        listed, told = collecting.collect(workspace, schema, origin, location, areas, wait_s, force)
        return Reading(listed, (), listed.attrs.pop(UNREAD, []), told)
    label, faults = without_secrets(location), list[Fault]()
    log.info("Reading %s from %s", schema.name, label)
    earlier = stored(workspace, schema.name)
    with findings.failure_recorded(workspace, schema.name, label):
        table, notes = _fetch(workspace, schema, origin, location, areas, faults)
        unread = table.attrs.pop(UNREAD, [])
        if origin.rolling:
            _check_history(workspace, schema.name, force)
            notes += gap_notes(schema, earlier, table)
            table = with_history(schema, earlier, table)
    if schema.anonymise is not None:
        table = schema.anonymise(table)
    if schema.unique and not schema.polygons and not faults:
        table = table.drop_duplicates()  # overlapping exports repeat rows, which is no conflict
    lost = losses(schema, earlier, table, areas, origin.spelling)
    warnings = validate(workspace, schema, Candidate(label, table, faults, lost), areas, force)
    if origin.complete_through is not None:
        table.attrs["complete_through"] = origin.complete_through.isoformat()
    for note in (*notes, *warnings):
        log.warning("%s", note)
    return Reading(table.reset_index(drop=True), notes, unread, warnings)


def _fetch(
    workspace: Workspace,
    schema: Schema,
    origin: Origin,
    location: str,
    areas: pd.DataFrame | None,
    faults: list[Fault],
) -> tuple[pd.DataFrame, list[str]]:
    """The table with its areas, and notes. Cells that cannot be read are added to `faults`."""
    notes: list[str] = []
    if location == OPEN_METEO:
        from culicast.sources.open_meteo import fetch_weather

        if areas is None or origin.since is None:
            raise InputError(f"Add areas first, and then weather from {OPEN_METEO}")
        cache = workspace.state / "cache" / OPEN_METEO
        table, notes = fetch_weather(areas, origin.since, date.today(), cache)
    else:
        spelling, label = in_local_time(workspace, origin), without_secrets(location)
        with fetched(location) as path:
            read = (
                partial(read_areas, path) if schema.polygons else partial(read_table, path, schema)
            )
            table = despite_faults(partial(read, spelling, label), faults)
    if schema.locate is not None and areas is not None:
        table = despite_faults(partial(schema.locate, table, areas), faults)
    return table, notes


def _check_history(workspace: Workspace, name: str, force: bool) -> None:
    """In a fresh clone, the recent rows would pass for all that there are."""
    path = workspace.input_file(name)
    if pipeline.pointer(path).exists() and not path.exists() and not force:
        raise InputError(
            f"The source of {name} holds only recent rows, and {path} with the earlier ones is "
            "missing. Restore it with `dvc pull`, or start anew with `culicast add` and --force"
        )
