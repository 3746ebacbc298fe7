"""The part of the world that the cube keeps, as it falls on each grid."""

import math
import re
from dataclasses import dataclass
from functools import cache

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.features import rasterize
from scipy import ndimage

from culicast.core.areas import LON_LAT, SNAP_METRES, in_metres
from culicast.core.files import digest
from culicast.core.rasters import Grid
from culicast.sources.imagery.tiles import sinusoidal_tiles
from culicast.wnv.granules.jumps import POINTS

# A point may lie just outside its area, and its neighbouring pixels further still.
_MARGIN_METRES = SNAP_METRES + 1_000
_LONGEST_EDGE = 0.05  # degrees; a straight edge bends in another projection


@dataclass(frozen=True)
class Footprint:
    areas: NDArray[np.int16]  # each pixel's area, by its place among the sorted ids; -1 outside
    kept: NDArray[np.bool_]  # the region and its margin


class Region:
    def __init__(self, areas: gpd.GeoDataFrame) -> None:
        areas = areas.sort_values("area")
        self.ids = areas["area"].tolist()
        self._areas = areas.geometry.segmentize(_LONGEST_EDGE)
        metric = in_metres(areas.set_geometry(self._areas))
        outline = shapely.union_all(metric.simplify(100).buffer(_MARGIN_METRES, quad_segs=2))
        self._outline = gpd.GeoSeries([outline], crs=metric.crs).segmentize(5_000)
        self.shape = self._outline.to_crs(LON_LAT).iloc[0]
        self.tiles = sinusoidal_tiles(self.shape)
        self.digest = digest(*self._areas.to_wkb())
        self.footprint = cache(self._footprint)
        self._bounds_in = cache(lambda crs: self._outline.to_crs(crs).total_bounds)
        # At random, so that they follow no grid; in the margin too, which every image keeps.
        points = self._outline.sample_points(POINTS, rng=0)
        self.points_in = cache(lambda crs: tuple(shapely.get_coordinates(points.to_crs(crs)).T))

    def reaches(self, tile: str) -> bool:
        """False only for a tile of the MODIS grid that lies elsewhere."""
        return tile in self.tiles or not re.fullmatch(r"h\d\dv\d\d", tile)

    def frame(self, grid: Grid) -> Grid | None:
        """The pixels that hold the region, on the lattice of `grid`. None if its CRS lacks them."""
        west, south, east, north = bounds = self._bounds_in(grid.crs)
        if not np.isfinite(bounds).all():
            return None
        left, top = ~grid.transform @ (west, north)
        right, bottom = ~grid.transform @ (east, south)
        left, top = math.floor(left) - 1, math.floor(top) - 1
        return grid.part(top, left, math.ceil(bottom) + 1 - top, math.ceil(right) + 1 - left)

    def _footprint(self, grid: Grid) -> Footprint:
        on_grid = {"out_shape": grid.shape, "transform": grid.transform}
        numbered = list(zip(self._areas.to_crs(grid.crs), range(len(self.ids)), strict=True))
        # Pixels that an area only touches come first, so that one smaller than a pixel has some.
        areas = rasterize(numbered, fill=-1, dtype="int16", all_touched=True, **on_grid)
        rasterize(numbered, out=areas, transform=grid.transform)
        kept = rasterize(self._outline.to_crs(grid.crs), dtype="uint8", all_touched=True, **on_grid)
        return Footprint(areas, ndimage.maximum_filter(kept, 3).astype(bool))
