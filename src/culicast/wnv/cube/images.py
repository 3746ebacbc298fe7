"""One image of the cube, as a GeoTIFF.

A pixel is a 16-bit code: twice its value in the layer's steps, plus 1 if it was filled. So one read
gives both, and a GIS that applies the scale tag shows each value to within half a step.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from datetime import date
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import rasterio
from affine import Affine
from numpy.typing import NDArray
from rasterio.errors import RasterioError
from rasterio.windows import Window

from culicast.core.errors import CulicastError
from culicast.core.files import staged
from culicast.core.rasters import Grid, Image
from culicast.wnv.cube.layers import Layer

Codes = NDArray[np.uint16]
EMPTY = 65535
_DAYS = ("start", "end", "reported")


@dataclass(frozen=True)
class Entry:
    """A row of the cube's list."""

    layer: str
    file: str
    source: str  # its granules' names, for messages
    stamp: str  # changes when they or the region do
    sensor: str = ""
    product: str = ""
    start: date | None = None
    end: date | None = None  # the last day that it covers; `date` in the table, as for weather
    reported: date | None = None  # the day from which a forecast could have used it
    parts: str = ""  # the day and tile of each granule
    region: str = ""  # a digest of the areas that its shares are of
    observed: str = ""  # a digest of the pixels that were not filled
    covered: float = 1.0  # the share of the region that lies within the granules
    missing: float = 0.0  # the share of that with no good value
    out_of_range: float = 0.0  # the share of the values that cannot be real
    crs: str = ""
    left: float = 0.0
    top: float = 0.0
    pixel_width: float = 0.0
    pixel_height: float = 0.0
    width: int = 0
    height: int = 0
    guessed_unit: str = ""  # what its files' numbers were taken for, where they do not say

    @property
    def grid(self) -> Grid:
        transform = Affine(self.pixel_width, 0, self.left, 0, -self.pixel_height, self.top)
        return Grid(self.crs, transform, self.height, self.width)

    @property
    def key(self) -> tuple[str, str, str, date | None]:
        return self.layer, self.sensor, self.product, self.start

    @property
    def title(self) -> str:
        return f"{self.layer} of {self.start}" if self.start else self.layer

    def on(self, grid: Grid) -> Self:
        t = grid.transform
        return replace(
            self,
            crs=grid.crs,
            left=float(t.c),
            top=float(t.f),
            pixel_width=float(t.a),
            pixel_height=float(-t.e),
            width=grid.width,
            height=grid.height,
        )


@dataclass(frozen=True)
class Picture:
    """An image, with all that it takes to read it in another process."""

    layer: str
    sensor: str
    start: date
    end: date
    reported: date
    path: Path
    grid: Grid
    dry_heights: Path | None
    mean: float  # of the areas' means
    offset: float = 0.0  # brings it to the level of another sensor; NaN if that is unknown


def as_table(entries: list[Entry]) -> pd.DataFrame:
    table = pd.DataFrame(map(vars, entries), columns=[field.name for field in fields(Entry)])
    table = table.astype(dict.fromkeys(_DAYS, "datetime64[s]")).rename(columns={"end": "date"})
    return table.sort_values(["layer", "start", "sensor", "product", "file"], ignore_index=True)


def as_entries(table: pd.DataFrame) -> list[Entry]:
    table = table.rename(columns={"date": "end"})
    # A list that an earlier release stored lacks the newer columns.
    columns = {
        field.name: table[field.name].tolist() for field in fields(Entry) if field.name in table
    }
    for name in _DAYS:
        columns[name] = table[name].to_numpy("datetime64[D]").tolist()
    return [
        Entry(**dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)
    ]


def encode(values: Image, layer: Layer) -> Codes:
    steps = np.rint((values.clip(layer.low, layer.high) - layer.zero) / layer.step)
    return np.nan_to_num(2 * steps, nan=EMPTY, copy=False).astype(np.uint16)


def decode(codes: Codes, layer: Layer) -> Image:
    values = (codes >> 1).astype(np.float32) * np.float32(layer.step) + np.float32(layer.zero)
    values[codes == EMPTY] = np.nan
    return values


def without_fills(codes: Codes) -> Codes:
    return np.where(codes & 1, np.uint16(EMPTY), codes)


def dried(moisture: Codes, dry_heights: Codes) -> Codes:
    """Soil moisture that is 0, and not counted as filled, on the dry heights."""
    return np.where(dry_heights > 0, np.uint16(0), moisture)


@contextmanager
def new_geotiff(path: Path, **profile: Any) -> Iterator[Any]:
    """In memory first: GDAL only logs an error on closing a file, as when the disk is full."""
    with staged(path) as draft, rasterio.MemoryFile() as memory:
        with memory.open(driver="GTiff", **profile) as image:
            yield image
        draft.write_bytes(memory.getbuffer())


def write_codes(path: Path, codes: Codes, grid: Grid, layer: Layer) -> None:
    with new_geotiff(
        path,
        width=grid.width,
        height=grid.height,
        count=1,
        dtype="uint16",
        crs=grid.crs or None,
        transform=grid.transform,
        nodata=EMPTY,
        tiled=True,
        compress="zstd",
        zstd_level=1,
        predictor=2,
    ) as image:
        image.write(codes, 1)
        image.scales, image.offsets = [layer.step / 2], [layer.zero]


def opened(path: Path) -> Any:
    try:
        return rasterio.open(path, driver="GTiff", georef_sources="INTERNAL")
    except RasterioError as error:
        raise _damaged(path) from error


def read_codes(image: Any, window: Window | None = None) -> Codes:
    try:
        return image.read(1, window=window)
    except RasterioError as error:
        raise _damaged(image.name) from error


def _damaged(path: Path) -> CulicastError:
    return CulicastError(
        f"{path} is missing or damaged. Restore it with `dvc checkout --force` or `dvc pull`, or "
        "delete it and run `culicast ingest`"
    )
