"""Granules of one period, cut to the region and merged into one image."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NoReturn

import numpy as np

from culicast.core.errors import InputError
from culicast.core.rasters import MAX_PIXELS, SPARSE_PIXELS, Grid, Raster
from culicast.sources.granule import Granule
from culicast.wnv.cube.images import EMPTY, Codes, encode
from culicast.wnv.cube.layers import Layer
from culicast.wnv.cube.region import Region

_MOST_TILES = 1_000


@dataclass(frozen=True)
class Mosaic:
    codes: Codes  # a gap is marked as filled, though it has no value yet
    grid: Grid
    covered: float
    missing: float
    out_of_range: float


def mosaic(pieces: Iterable[tuple[Granule, Raster]], layer: Layer, region: Region | None) -> Mosaic:
    """The mean of the pieces that have each pixel. With no region, it holds all of them."""
    pieces = list(pieces) if region is None else iter(pieces)
    first, raster = next(iter(pieces))
    if region is None:
        frame = _around([raster.grid for _, raster in pieces])
    else:
        frame, pieces = (
            region.frame(raster.grid) or _elsewhere(first),
            chain([(first, raster)], pieces),
        )
    # A small image with tiny pixels must not ask for a vast one.
    limit = min(MAX_PIXELS, max(SPARSE_PIXELS, _MOST_TILES * raster.values.size))
    if frame.height * frame.width > limit:
        raise InputError(
            f"At the pixel size of {first.name}, the region has more than the limit of "
            f"{limit:,} pixels. Check its CRS, or use coarser images or fewer areas"
        )
    total, count = np.zeros(frame.shape, np.float32), np.zeros(frame.shape, np.uint8)
    covered = np.zeros(frame.shape, bool)
    values = wrong = 0
    for granule, raster in _without_rivals(pieces, layer):
        if not _alike(raster.grid, frame):
            raise InputError(
                f"{granule.name} has another CRS or pixel size than {first.name}, which is of the "
                "same period; correct or remove one"
            )
        source, target = _overlap(raster.grid, frame)
        piece = raster.values[source]
        seen = ~np.isnan(piece)
        good, given = seen & ~layer.impossible(piece), int(np.count_nonzero(seen))
        values, wrong = values + given, wrong + given - int(np.count_nonzero(good))
        np.add(total[target], piece, out=total[target], where=good)
        count[target] += good
        covered[target] = True

    inside = covered
    if region is not None:
        footprint = region.footprint(frame)
        inside = footprint.areas >= 0
        covered &= footprint.kept
    within = np.count_nonzero(inside & covered)
    if not within:
        _elsewhere(first)
    with np.errstate(invalid="ignore", divide="ignore"):
        codes = encode(np.divide(total, count, out=total), layer)
    codes[count == 0] = 1
    codes[~covered] = EMPTY
    return Mosaic(
        codes,
        frame,
        covered=float(within / np.count_nonzero(inside)),
        missing=float(1 - np.count_nonzero(inside & (count > 0)) / within),
        out_of_range=float(wrong / max(values, 1)),
    )


def _without_rivals(
    pieces: Iterable[tuple[Granule, Raster]], layer: Layer
) -> Iterator[tuple[Granule, Raster]]:
    """Tiles and days are merged, but the mean of two composites of one place would be neither."""
    last: tuple[Granule, Raster] | None = None
    for granule, raster in pieces:
        if (
            last
            and last[0].start == granule.start != granule.end
            and last[1].grid == raster.grid
            and (np.abs(last[1].values - raster.values) > layer.step).any()
        ):
            raise InputError(
                f"{last[0].name} and {granule.name} are of one layer, period and place, but "
                "differ. Move one out of the folder, or put each sensor's product code in its name"
            )
        yield (last := (granule, raster))


def _elsewhere(granule: Granule) -> NoReturn:
    raise InputError(
        f"{granule.name} lies outside the areas, by its own CRS and coordinates. If it should "
        "not, its CRS is wrong or its longitude and latitude are swapped; correct or remove it"
    )


def _alike(one: Grid, other: Grid) -> bool:
    sizes = [(one.transform.a, other.transform.a), (one.transform.e, other.transform.e)]
    return one.crs == other.crs and all(math.isclose(a, b, rel_tol=1e-4) for a, b in sizes)


def _offset(grid: Grid, frame: Grid) -> tuple[int, int]:
    """The frame's row and column at the grid's corner. Rounding it resamples to the nearest."""
    column, row = ~frame.transform @ (grid.transform.c, grid.transform.f)
    return round(row), round(column)


def _overlap(grid: Grid, frame: Grid) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """The shared pixels, as each of the two counts them."""
    source, target = [], []
    for shift, size, room in zip(_offset(grid, frame), grid.shape, frame.shape, strict=True):
        first = max(shift, 0)
        last = max(min(shift + size, room), first)
        source.append(slice(first - shift, last - shift))
        target.append(slice(first, last))
    return tuple(source), tuple(target)


def _around(grids: Sequence[Grid]) -> Grid:
    corners = np.array([_offset(grid, grids[0]) for grid in grids])
    top, left = corners.min(axis=0).tolist()
    bottom, right = (corners + [grid.shape for grid in grids]).max(axis=0).tolist()
    return grids[0].part(top, left, bottom - top, right - left)
