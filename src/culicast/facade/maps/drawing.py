"""Areas and points on one SVG sheet, fine enough to zoom from a city to a block."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from culicast.core.areas import LON_LAT, in_metres
from culicast.core.metrics import Floats
from culicast.core.outlines import svg_path

_SIZE = 100_000
_DETAIL = 100  # an outline is true to this fraction of its own width
_LEAST_VIEW_METRES = 400


class Sheet:
    def __init__(self, areas: gpd.GeoDataFrame) -> None:
        projected = in_metres(areas)
        west, south, east, north = projected.total_bounds
        self._crs, self._corner = projected.crs, np.array([west, north])
        self._scale = _SIZE / max(east - west, north - south)
        simple = projected.simplify(np.sqrt(projected.area.to_numpy()) / _DETAIL)
        self.shapes = shapely.transform(simple.to_numpy(), self._on_sheet)

    def _on_sheet(self, metres: Floats) -> Floats:
        return np.round((metres - self._corner) * [self._scale, -self._scale])

    def paths(self) -> list[str]:
        return [svg_path(shape) for shape in self.shapes]

    def points(self, table: pd.DataFrame) -> Floats:
        spots = gpd.GeoSeries.from_xy(table["lon"], table["lat"], crs=LON_LAT).to_crs(self._crs)
        return self._on_sheet(shapely.get_coordinates(spots))

    def view(self, points: Floats) -> str:
        """A `viewBox` around the points."""
        low, high = points.min(axis=0), points.max(axis=0)
        size = np.maximum(1.15 * (high - low), _LEAST_VIEW_METRES * self._scale)
        return " ".join(f"{value:.0f}" for value in (*(low + high - size) / 2, *size))


def dots(points: Floats) -> str:
    """One path for all the points: with round line caps, a line of no length is a dot."""
    return "".join(f"M{x:.0f},{y:.0f}h0" for x, y in points.tolist())
