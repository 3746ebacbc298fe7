"""Reading areas, and finding the area that a row belongs to."""

import json
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow.parquet
import pyogrio.errors
import shapely
from numpy.typing import NDArray

from culicast.core.cells import respelled
from culicast.core.errors import InputError, name_rows, some
from culicast.core.faults import TableError, in_rows
from culicast.core.grids import (
    check_decoded,
    check_parquet,
    check_size,
    check_unpacked,
    without_bytes,
)
from culicast.core.schema import Column, Schema, Spelling, required
from culicast.core.tables import about, parse_grid

AREAS = Schema(
    "areas",
    (required("area"), Column("name"), Column("surveilled", "flag")),
    unique=("area",),
    polygons=True,
    groups=("area",),
)
MAX_AREAS = 20_000
LON_LAT = "EPSG:4326"
# Outlines are simplified, so a trap on the shore can fall just outside its area.
SNAP_METRES = 2_000
_POINTS_AT_ONCE, _SHAPES_AT_ONCE = 100_000, 100
_JSON = (".geojson", ".json", "")  # a download may have no suffix
_UNREADABLE = (
    pyogrio.errors.DataSourceError,
    pyogrio.errors.DataLayerError,
    shapely.errors.GEOSException,
    zipfile.BadZipFile,
    ValueError,
)


def read_areas(
    path: Path, spelling: Spelling | None = None, label: str | None = None
) -> gpd.GeoDataFrame:
    """Polygons in longitude and latitude, indexed by feature number from 1."""
    spelling = spelling or Spelling()
    with about(label or str(path)):
        found = open_shapes(path, spelling.sheet)
        found.index = pd.RangeIndex(1, len(found) + 1)
        cells = without_bytes(pd.DataFrame(found.drop(columns=found.geometry.name)))
        table = parse_grid(cells, AREAS, spelling)
        table["name"] = table.get("name", table["area"]).fillna(table["area"])
        areas = gpd.GeoDataFrame(table, geometry=_polygons(found.geometry))
        areas.attrs = table.attrs
        return areas


def open_shapes(
    path: Path, layer: str | None, kind: str = "polygons", most: int = MAX_AREAS
) -> gpd.GeoDataFrame:
    check_size(path.stat().st_size)
    too_many = InputError(f"has more than the limit of {most:,} {kind}")
    try:
        if path.suffix.lower() in (".parquet", ".geoparquet"):
            check_parquet(facts := pyarrow.parquet.read_metadata(path))
            check_decoded(path, facts)
            if facts.num_rows > most:
                raise too_many
            found = gpd.read_parquet(path)
        else:
            check_unpacked(path)
            layers = gpd.list_layers(path).dropna()["name"]
            if layer is None and len(layers) > 1:
                raise InputError(f"has several layers ({some(layers)}); pick one with --layer")
            found = gpd.read_file(path, layer=layer or next(iter(layers), None), rows=most + 1)
    except _UNREADABLE as error:
        reason = str(error).partition(".; It might help")[0]  # GDAL's advice is for its own users
        raise InputError(f"cannot be read as {kind}: {reason}") from error
    if not isinstance(found, gpd.GeoDataFrame) or found.empty:
        raise InputError(f"holds no {kind}; give a GeoJSON, GeoPackage or Shapefile of them")
    if len(found) > most:
        raise too_many
    if (skipped := _features_listed(path) - len(found)) > 0:
        raise InputError(f'has {skipped:,} of its features without "type": "Feature"; correct that')
    # GDAL takes a Shapefile that has lost its .cpg for Latin-1. True Latin-1 is not valid UTF-8.
    for name in found.select_dtypes("str") if path.suffix.lower() in (".shp", ".zip") else ():
        with suppress(UnicodeError):
            found[name] = found[name].str.encode("latin-1").str.decode("utf-8")
    return found


def _features_listed(path: Path) -> int:
    """In GeoJSON, where GDAL skips a malformed one in silence."""
    if not path.is_file() or path.suffix.lower() not in _JSON:
        return 0

    def count(members: dict[str, object]) -> int:  # in place of each object, so that none is kept
        return len(listed) if isinstance(listed := members.get("features"), list) else 0

    text = path.read_text("utf-8-sig", errors="replace")
    try:
        return int(json.loads(text, object_hook=count, parse_float=bool, strict=False))
    except (ValueError, TypeError, RecursionError):  # GDAL reads more than strict JSON
        return 0


def _polygons(shapes: gpd.GeoSeries) -> gpd.GeoSeries:
    shapes = shapes.force_2d().make_valid(method="structure", keep_collapsed=False)
    wrong = shapes.is_empty | ~shapes.geom_type.isin(["Polygon", "MultiPolygon"])
    if wrong.any():
        raise InputError(f"{name_rows(shapes.index[wrong])}: the shape is not a polygon")
    return in_degrees(shapes)


def in_degrees(shapes: gpd.GeoSeries) -> gpd.GeoSeries:
    shapes = shapes.set_crs(LON_LAT) if shapes.crs is None else shapes.to_crs(LON_LAT)
    west, south, east, north = shapes.total_bounds
    if not (-180 <= west <= east <= 360 and -90 <= south <= north <= 90):
        raise InputError("has coordinates that do not fit its CRS, or no CRS; save it with its CRS")
    return shapes.rename("geometry")


def inner_points(areas: gpd.GeoDataFrame) -> NDArray[np.float64]:
    """(longitude, latitude) of a point inside each area: its centroid, where that is inside."""
    shapes = areas.geometry.to_numpy()
    centres = shapely.centroid(shapes)
    inside = np.where(shapely.contains(shapes, centres), centres, shapely.point_on_surface(shapes))
    return np.asarray(shapely.get_coordinates(inside))


def in_metres(areas: gpd.GeoDataFrame) -> gpd.GeoSeries:
    west, south, east, north = areas.total_bounds
    centre = f"+lon_0={(west + east) / 2:.3f} +lat_0={(south + north) / 2:.3f}"
    return areas.geometry.to_crs(f"+proj=laea {centre} +datum=WGS84")


def locate(table: pd.DataFrame, areas: gpd.GeoDataFrame) -> pd.DataFrame:
    """Give each row its area's id, as `areas` spells it. Unknown ids are left for validation."""
    ids = table["area"] if "area" in table else pd.Series(None, index=table.index, dtype="str")
    ids = respelled(ids, areas["area"], areas["name"])
    if "lon" in table and "lat" in table:
        points = table.loc[ids.isna(), ["lon", "lat"]].dropna()
        if len(points):
            found, remedy = containing(points, areas)
            ids = ids.fillna(found)
            if len(outside := found.index[found.isna()]):
                fault = in_rows(outside, f"the point lies in no area; {remedy}", "area")
                raise TableError([fault], table.assign(area=ids))
    return table.assign(area=ids)


def area_ids(names: Sequence[str], areas: gpd.GeoDataFrame, key: str) -> list[str]:
    """The areas that a parameter lists, by id or by name."""
    ids = locate(pd.DataFrame({"area": pd.Series(names, dtype="str")}), areas)["area"]
    if strange := sorted(set(ids) - set(areas["area"])):
        raise InputError(f"params.yaml: {key} names no area: {some(strange)}")
    return list(ids)


def containing(points: pd.DataFrame, areas: gpd.GeoDataFrame) -> tuple[pd.Series, str]:
    """The area of each `lon` and `lat`, and what to do about those that have none."""
    by_id = areas.sort_values("area")
    shapes = in_metres(by_id)

    found = shape_at(points["lon"], points["lat"], shapes, SNAP_METRES)
    outside = points[found.isna()]
    swapped = shape_at(outside["lat"], outside["lon"], shapes, SNAP_METRES).notna().all()
    ids = found.map(dict(enumerate(by_id["area"]))).astype("str")
    return ids, "lon and lat look swapped" if swapped else "correct or remove it"


def shape_at(lon: pd.Series, lat: pd.Series, shapes: gpd.GeoSeries, metres: float) -> pd.Series:
    """The position of the shape that holds each point, or else of the nearest within `metres`.

    On a border, the first shape wins.
    """
    found, outlines = np.full(len(lon), np.inf), shapes.to_numpy()
    for start in range(0, len(lon), _POINTS_AT_ONCE):
        part = slice(start, start + _POINTS_AT_ONCE)
        spots = gpd.GeoSeries.from_xy(lon.iloc[part], lat.iloc[part], crs=LON_LAT)
        spots = spots.to_crs(shapes.crs).to_numpy()
        possible = np.flatnonzero(shapely.is_valid(spots))
        tree = shapely.STRtree(spots[possible])
        # Shapes may overlap, and all the pairs of many with many points would fill the memory.
        for first in range(0, len(shapes), _SHAPES_AT_ONCE):
            area, spot = tree.query(outlines[first : first + _SHAPES_AT_ONCE], "intersects")
            np.minimum.at(found[part], possible[spot], first + area)
        rest = possible[np.isinf(found[part][possible])]
        spot, area = shapes.sindex.nearest(spots[rest], return_all=False, max_distance=metres)
        np.minimum.at(found[part], rest[spot], area)
    return pd.Series(found, lon.index).replace(np.inf, np.nan)
