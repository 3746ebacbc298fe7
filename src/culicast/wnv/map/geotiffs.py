"""Cloud-Optimised GeoTIFFs, written a block at a time so that memory does not grow with the map."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rasterio
import rasterio.shutil
from rasterio.windows import Window, subdivide

from culicast.core.files import staged
from culicast.core.rasters import Grid
from culicast.wnv.map.features import CACHE_BYTES

_BLOCK = 512


def blocks(grid: Grid) -> list[Window]:
    return list(subdivide(Window(0, 0, grid.width, grid.height), _BLOCK, _BLOCK))


@contextmanager
def cloud_optimised(
    path: Path,
    grid: Grid,
    bands: Sequence[str],
    dtype: str,
    nodata: float,
    tags: Mapping[str, object],
    threads: int = 1,
) -> Iterator[Any]:
    """Yield an image to write blocks to. It appears at `path` if all goes well."""
    with (
        rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES),
        tempfile.TemporaryDirectory(dir=path.parent) as folder,
    ):
        plain = Path(folder, "plain.tif")
        with rasterio.open(
            plain,
            "w",
            driver="GTiff",
            width=grid.width,
            height=grid.height,
            count=len(bands),
            dtype=dtype,
            nodata=nodata,
            crs=grid.crs,
            transform=grid.transform,
            tiled=True,
            blockxsize=_BLOCK,
            blockysize=_BLOCK,
            sparse_ok=True,
        ) as image:
            image.descriptions = tuple(bands)
            image.update_tags(**tags)
            yield image
        # In memory first: GDAL only logs an error on closing a file, as when the disk is full.
        with staged(path) as draft, rasterio.MemoryFile() as memory:
            # Nearest, since an average of flags or of step numbers would mean nothing.
            rasterio.shutil.copy(
                plain,
                memory.name,
                driver="COG",
                compress="DEFLATE",
                level=1,
                overview_resampling="NEAREST",
                bigtiff="IF_SAFER",
                num_threads=threads,
            )
            draft.write_bytes(memory.getbuffer())
