"""The static layers, and the dry heights that follow from them."""

from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from rasterio.warp import Resampling, reproject

from culicast.core.files import digest
from culicast.core.rasters import Grid, Image
from culicast.sources.granule import BUILT_UP, ELEVATION, SOIL_MOISTURE, Granule
from culicast.wnv.cube.composites import part_names, source_of
from culicast.wnv.cube.images import Entry, decode, encode
from culicast.wnv.cube.layers import DRY_HEIGHTS, STATIC
from culicast.wnv.cube.observing import fetched, stamp
from culicast.wnv.cube.region import Region
from culicast.wnv.cube.shelf import Shelf
from culicast.wnv.granules import read_static

_DRY_ABOVE_METRES, _DRY_UNDER_BUILT_UP = 800, 0.1


def static_layers(
    granules: Sequence[Granule],
    earlier: Sequence[Entry],
    kept: Sequence[Entry],
    region: Region,
    shelf: Shelf,
    downloads: Executor,
) -> list[Entry]:
    stored = {entry.stamp: entry for entry in earlier}
    entries = []
    paths: dict[Granule, Path] = {}
    with ExitStack() as copies:
        for name, layer in STATIC.items():
            files = sorted((g for g in granules if name in g.layers), key=lambda g: g.name)
            made_from = stamp(name, files, region.digest)
            if same := [entry for entry in kept if entry.layer == name]:
                entries += same
            elif made_from in stored:
                entries.append(stored[made_from])
            elif files:
                new = [granule for granule in files if granule not in paths]
                paths |= zip(new, copies.enter_context(fetched(new, downloads)), strict=True)
                raster = read_static([(g, paths[g]) for g in files], name, region.shape.bounds)
                values = np.where(region.footprint(raster.grid).kept, raster.values, np.nan)
                impossible = layer.impossible(values)
                wrong = np.count_nonzero(impossible)
                codes = encode(np.where(impossible, np.nan, values), layer)
                entry = Entry(
                    layer=name,
                    file=f"{name}-{digest(codes.tobytes(), vars(raster.grid))}.tif",
                    source=source_of(files),
                    parts=part_names(files),
                    region=region.digest,
                    stamp=made_from,
                    out_of_range=float(wrong / max(int(np.count_nonzero(~np.isnan(values))), 1)),
                ).on(raster.grid)
                shelf.write(entry, codes)
                entries.append(entry)
    return entries


def dry_heights(entries: Sequence[Entry], shelf: Shelf) -> list[Entry]:
    """For each grid of soil moisture: the high, unbuilt land that is taken to hold none."""
    layers = {entry.layer: entry for entry in entries if entry.layer in (ELEVATION, BUILT_UP)}
    if len(layers) < 2:
        return []
    made = []
    for grid in dict.fromkeys(entry.grid for entry in entries if entry.layer == SOIL_MOISTURE):
        name = digest(sorted(entry.file for entry in layers.values()), vars(grid))
        entry = Entry(DRY_HEIGHTS.name, f"{DRY_HEIGHTS.name}-{name}.tif", "", name).on(grid)
        if not shelf.has(entry.file):
            height, built_up = (_mean_on(grid, layers[n], shelf) for n in (ELEVATION, BUILT_UP))
            dry = (height > _DRY_ABOVE_METRES) & (built_up < _DRY_UNDER_BUILT_UP)
            shelf.write(entry, encode(dry.astype(np.float32), DRY_HEIGHTS))
        made.append(entry)
    return made


def _mean_on(grid: Grid, entry: Entry, shelf: Shelf) -> Image:
    means = np.full(grid.shape, np.nan, np.float32)
    reproject(
        decode(shelf.read(entry.file), STATIC[entry.layer]),
        means,
        src_crs=entry.crs,
        src_transform=entry.grid.transform,
        src_nodata=np.nan,
        dst_crs=grid.crs,
        dst_transform=grid.transform,
        dst_nodata=np.nan,
        resampling=Resampling.average,
    )
    return means
