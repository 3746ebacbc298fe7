"""Taking what could identify a person out of data versions that were stored with it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet

from culicast.core.errors import UnreachableError
from culicast.core.files import scratch
from culicast.core.schema import Schema
from culicast.lifecycle import catalog, pipeline, revisions
from culicast.lifecycle.inputs.ingestion import store, stored
from culicast.lifecycle.storage import is_input, load_table, save_table
from culicast.lifecycle.workspace import Workspace


def anonymise(workspace: Workspace) -> list[dict[str, Any]]:
    """Delete such versions from DVC's cache and remotes. Says where each one was.

    A copy without those cells stays in the workspace, from which models can be reproduced.
    """
    from dvc.repo import Repo

    config = pipeline.api_config(workspace)
    deleted = []
    with pipeline.exclusive(workspace), Repo(str(workspace.root), config=config) as repo:
        # The cache goes last: while it has a version, another try knows to look for it.
        stores = {
            f"remote {name}": repo.cloud.get_remote_odb(name)
            for name in pipeline.remotes(workspace)
        }
        stores["cache"] = repo.cache.local
        for name, schema in catalog.inputs().items():
            if schema.anonymise is None:
                continue
            if (now := stored(workspace, name)) is not None and _has_personal(schema, now):
                store(workspace, {name: schema.anonymise(now)})
            history = revisions.history_of(workspace, pipeline.pointer(workspace.input_file(name)))
            versions = {*re.findall(r"md5: (\w{32})", history), *_cached(repo.cache.local, schema)}
            for md5 in sorted(versions):
                if places := _delete(workspace, schema, md5, stores):
                    deleted.append({"input": name, "version": md5, "deleted_from": places})
    return deleted


def _has_personal(schema: Schema, table: pd.DataFrame) -> bool:
    return schema.anonymise is not None and not schema.anonymise(table).equals(table)


def _cached(cache: Any, schema: Schema) -> Iterator[str]:
    """Each ingestion leaves a version there, and only those that were trained on are in git."""
    names = {column.name for column in schema.columns}
    needed = {column.name for column in schema.columns if column.required}
    for md5 in cache.all():
        path = Path(cache.oid_to_path(md5))
        if is_input(path):
            with path.open("rb") as file:
                if needed <= set(pyarrow.parquet.read_schema(file).names) <= names:
                    yield md5


def _delete(workspace: Workspace, schema: Schema, md5: str, stores: dict[str, Any]) -> list[str]:
    assert schema.anonymise is not None
    try:
        holders = {
            place: each for place, each in stores.items() if each.fs.exists(each.oid_to_path(md5))
        }
        if not holders:
            return []
        with scratch() as folder:
            nearest = list(holders.values())[-1]
            nearest.fs.get_file(nearest.oid_to_path(md5), str(folder / md5))
            table = load_table(folder / md5)
        if not _has_personal(schema, table):
            return []
        save_table(workspace.anonymised(md5), schema.anonymise(table))
        for each in holders.values():
            each.delete(md5)
    except OSError as error:
        raise UnreachableError(f"A version of {schema.name} was not deleted: {error}") from error
    return list(holders)
