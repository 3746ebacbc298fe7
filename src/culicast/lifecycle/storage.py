"""Tables on disk, as Parquet."""

from collections.abc import Iterable
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyarrow.parquet

from culicast.core.files import staged
from culicast.core.schema import Tables
from culicast.lifecycle.workspace import Workspace


def save_table(path: Path, table: pd.DataFrame) -> None:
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


def load_inputs(workspace: Workspace, names: Iterable[str]) -> Tables:
    """The last good data of those inputs that have any."""
    files = {name: workspace.input_file(name) for name in names}
    return {name: load_table(path) for name, path in files.items() if path.exists()}


def content_hash(table: pd.DataFrame) -> bytes:
    cells = table.to_wkb() if isinstance(table, gpd.GeoDataFrame) else table
    rows = pd.util.hash_pandas_object(cells, index=False).to_numpy().tobytes()
    return bytes(str(list(table.columns)).encode() + rows)
