"""Tables on disk, as Parquet, and the files that some of them list."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyarrow.parquet

from culicast.core.errors import InputError, RefusedError
from culicast.core.files import staged
from culicast.core.schema import FOLDERS, Tables
from culicast.lifecycle.workspace import FORMAT, Workspace

_MARK = "culicast_format"


def save_table(path: Path, table: pd.DataFrame) -> None:
    if table.attrs.get(FOLDERS):
        table = table.copy(deep=False)
        table.attrs = {**table.attrs, FOLDERS: []}  # a workspace can move
    with staged(path) as draft:
        table.to_parquet(draft, index=False)


def load_table(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        has_shapes = b"geo" in (pyarrow.parquet.read_schema(file).metadata or {})
        table = gpd.read_parquet(file) if has_shapes else pd.read_parquet(file)
    # Parquet has no unit of seconds, in which dates are held everywhere else.
    return table.astype(dict.fromkeys(table.select_dtypes("datetime"), "datetime64[s]"))


def save_tables(folder: Path, tables: Tables) -> None:
    for name, table in tables.items():
        save_table(folder / f"{name}.parquet", table)


def load_tables(folder: Path) -> Tables:
    return {path.stem: load_table(path) for path in sorted(folder.glob("*.parquet"))}


def save_input(workspace: Workspace, name: str, table: pd.DataFrame) -> None:
    path = workspace.input_file(name)
    if path.exists() and not is_input(path):
        raise InputError(
            f"{path} is where Culicast keeps its own copy of {name}, and it did not write the file "
            "that is there. Move that file elsewhere, and add it from there"
        )
    marked = table.copy(deep=False)
    marked.attrs = {**table.attrs, _MARK: FORMAT}
    if FOLDERS not in table.attrs:
        save_table(path, marked)
        return
    folder, listed = workspace.input_folder(name), set(table["file"])
    with workspace.locked(f"input-{name}", wait_s=-1):
        unlisted = [each for each in folder.glob("*") if each.name not in listed]
        if unlisted and not path.exists():
            raise InputError(
                f"{folder} is where Culicast keeps its own copy of {name}, and {path.name} beside "
                "it is missing. Restore that with `dvc pull`, or move the folder elsewhere"
            )
        if lacks_files(table):
            raise RefusedError(f"Another command stored {name} meanwhile; try again")
        # In this order, a crash leaves a table whose files are all there.
        folder.mkdir(parents=True, exist_ok=True)
        stagings = [Path(each) for each in table.attrs[FOLDERS][1:]]
        for new in (staging / file for staging in stagings for file in listed):
            if new.exists():
                shutil.move(new, folder / new.name)
        save_table(path, marked)
        for old in unlisted:
            old.unlink()
        for staging in stagings:
            shutil.rmtree(staging, ignore_errors=True)


def lacks_files(table: pd.DataFrame) -> bool:
    """Whether it lists a file that is in none of its folders."""
    folders = [Path(folder) for folder in table.attrs.get(FOLDERS, ())]
    listed = table["file"] if folders else ()
    return not all(any((folder / file).exists() for folder in folders) for file in listed)


def is_input(path: Path) -> bool:
    """Whether `save_input` wrote it."""
    try:
        with path.open("rb") as file:
            metadata = pyarrow.parquet.read_schema(file).metadata or {}
    except (FileNotFoundError, pyarrow.ArrowInvalid):
        return False
    return _MARK.encode() in metadata.get(b"PANDAS_ATTRS", b"")


def stored_inputs(workspace: Workspace, names: Iterable[str]) -> list[str]:
    return [name for name in names if is_input(workspace.input_file(name))]


def load_inputs(workspace: Workspace, names: Iterable[str]) -> Tables:
    """The last good data of those inputs that have any."""
    stored = stored_inputs(workspace, names)
    return with_folders(workspace, {n: load_table(workspace.input_file(n)) for n in stored})


def with_folders(workspace: Workspace, tables: Tables) -> Tables:
    """Tell each table that lists an input's files, and has its name, where they are."""
    for name, table in tables.items():
        if FOLDERS in table.attrs:
            table.attrs[FOLDERS] = [str(workspace.input_folder(name))]
    return tables


def content_hash(table: pd.DataFrame) -> bytes:
    cells = table.to_wkb() if isinstance(table, gpd.GeoDataFrame) else table
    rows = pd.util.hash_pandas_object(cells, index=False).to_numpy().tobytes()
    return bytes(str(list(table.columns)).encode() + rows)
