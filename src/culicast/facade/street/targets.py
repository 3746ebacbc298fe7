"""What the user wants photos of: buildings, streets or areas, each split into searches."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely

from culicast.core.areas import LON_LAT, in_degrees, in_metres, open_shapes
from culicast.core.errors import InputError, name_rows
from culicast.core.schema import Column, Schema, Spelling, required
from culicast.core.tables import about, read_table
from culicast.facade.street.tiles import Tiles
from culicast.facade.street.views import REACH_M, Spot, Street, View
from culicast.sources.street.ground import METRES_PER_DEGREE, Box, LonLat, lon_metres, sight

POINTS = Schema(
    "points", (required("lon", "number"), required("lat", "number"), Column("building"))
)
MAX_SPOTS = 1_000_000
MAX_TILES = 500_000
_MARGIN_M = REACH_M + 5


class Search(NamedTuple):
    core: Box
    spots: list[Spot]  # none by area, where the cameras decide

    @property
    def box(self) -> Box:
        return self.core.widened(_MARGIN_M)


@dataclass(frozen=True)
class Spots:
    # Each with the place to search around, which the two sides of a street share.
    anchored: list[tuple[LonLat, Spot]]
    same_within_m: float

    def searches(self, tiles: Tiles) -> list[Search]:
        by_cell = defaultdict(list)
        for anchor, spot in self.anchored:
            by_cell[tiles.cell(anchor)].append((anchor, spot))
        searches = []
        for cell in sorted(by_cell):
            anchors, spots = zip(*by_cell[cell], strict=True)
            lons, lats = zip(*anchors, strict=True)
            searches.append(Search(Box(min(lons), min(lats), max(lons), max(lats)), list(spots)))
        return searches

    def views(self, search: Search, street: Street) -> Iterable[View]:
        return (view for spot in search.spots for view in street.views_of(spot))


class Areas:
    def __init__(self, areas: gpd.GeoDataFrame, spacing_m: float, setback_m: float) -> None:
        self._ids, self._tree = list(areas["area"]), shapely.STRtree(areas.geometry.to_numpy())
        self._setback_m = setback_m
        self.same_within_m = 0.9 * spacing_m  # shots taken just `spacing_m` apart all count

    def searches(self, tiles: Tiles) -> list[Search]:
        # A block's border is its street, so the camera is often just outside.
        parts = shapely.bounds(shapely.get_parts(self._tree.geometries)).tolist()
        boxes = [Box(*bounds).widened(self._setback_m) for bounds in parts]
        # A sliver takes a whole row of tiles.
        spanned = sum(
            max(1, (box.north - box.south) * METRES_PER_DEGREE / tiles.side_m)
            * max(1, (box.east - box.west) * lon_metres(box.centre[1]) / tiles.side_m)
            for box in boxes
        )
        if spanned > MAX_TILES:
            raise InputError(
                "the areas span more than this service's limit of "
                f"{MAX_TILES * tiles.side_m**2 / 1e6:,.0f} km²; give a part of them"
            )
        cores = [tiles.box(cell) for cell in sorted({c for box in boxes for c in tiles.over(box)})]
        reached = shapely.box(*np.array([core.widened(self._setback_m) for core in cores]).T)
        _, touched = shapely.STRtree(reached).query(self._tree.geometries, predicate="intersects")
        return [Search(cores[index], []) for index in np.unique(touched)]

    def views(self, search: Search, street: Street) -> Iterator[View]:
        own = (shot for shot in street.shots if search.core.holds(shot.camera))
        views = [view for shot in own for view in street.views_from(shot, self._setback_m)]
        places = shapely.points(np.reshape([view.spot.place for view in views], (-1, 2)))
        for index, area in dict(self._tree.query(places, predicate="intersects").T).items():
            view = views[index]
            if not street.down_a_street(view):
                yield view._replace(spot=view.spot._replace(area=self._ids[area]))


def read_points(path: Path, spelling: Spelling) -> Spots:
    table = read_table(path, POINTS, spelling)
    with about(str(path)):
        if not 0 < len(table) <= MAX_SPOTS:
            raise InputError(f"has {len(table):,} rows; give from 1 to {MAX_SPOTS:,} buildings")
        placed = table["lon"].between(-180, 180) & table["lat"].between(-90, 90)
        if not placed.all():
            raise InputError(
                f"{name_rows(table.index[~placed])}: lon and lat are blank or not degrees; "
                "give them in WGS 84, or remove the row"
            )
    buildings = table["building"].fillna("") if "building" in table else [""] * len(table)
    rows = dict.fromkeys(zip(table["lon"], table["lat"], buildings, strict=True))
    return Spots([((lon, lat), Spot((lon, lat), None, name)) for lon, lat, name in rows], 0.5)


def read_streets(path: Path, layer: str | None, spacing_m: float, setback_m: float) -> Spots:
    """A spot on each side of each line, every `spacing_m`."""
    with about(str(path)):
        metric = in_metres(_open_lines(path, layer)).explode()
        lines = metric.to_numpy()
        lengths = shapely.length(lines)
        counts = np.where(lengths > 0, np.maximum(1, np.round(lengths / spacing_m)), 0)
        if not 0 < 2 * counts.sum() <= MAX_SPOTS:
            raise InputError(
                f"gives {2 * counts.sum():,.0f} places to photograph, and the limit is "
                f"{MAX_SPOTS:,}; give other streets, or another --spacing"
            )
    line = np.repeat(np.arange(len(lines)), counts.astype(int))
    rank = np.arange(len(line)) - (counts.cumsum() - counts)[line]
    along = lengths[line] / 2 + (rank - (counts[line] - 1) / 2) * spacing_m
    behind, station, ahead = (
        _along(lines, line, (along + by).clip(0, lengths[line])) for by in (-1, 0, 1)
    )
    course = np.arctan2(*(ahead - behind).T)
    right = setback_m * np.column_stack([np.cos(course), -np.sin(course)])
    stations, places = np.vstack([station, station]), np.vstack([station + right, station - right])
    # At a crossing, the side of one street is the middle of another.
    on_a_street, _ = shapely.STRtree(_segments(lines, spacing_m)).query_nearest(
        shapely.points(places), setback_m / 2, all_matches=False
    )

    def off_streets(points: np.ndarray) -> list[LonLat]:
        kept = gpd.GeoSeries.from_xy(*np.delete(points, on_a_street, 0).T, crs=metric.crs)
        return list(map(tuple, shapely.get_coordinates(kept.to_crs(LON_LAT)).tolist()))

    pairs = zip(off_streets(stations), off_streets(places), strict=True)
    return Spots([(at, Spot(place, sight(at, place)[1])) for at, place in pairs], spacing_m / 2)


def _along(lines: np.ndarray, line: np.ndarray, metres: np.ndarray) -> np.ndarray:
    """Points on the lines. Shapely would walk a whole line anew for each."""
    vertices, owner = shapely.get_coordinates(lines, return_index=True)
    reached = np.append(0, np.hypot(*np.diff(vertices, axis=0).T).cumsum())
    wanted = reached[np.searchsorted(owner, line)] + metres
    return np.column_stack([np.interp(wanted, reached, axis) for axis in vertices.T])


def _segments(lines: np.ndarray, most_m: float) -> np.ndarray:
    """Short and distinct, so that few lie near any one point."""
    vertices, owner = shapely.get_coordinates(shapely.segmentize(lines, most_m), return_index=True)
    ends = np.hstack([vertices[:-1], vertices[1:]])[owner[:-1] == owner[1:]]
    return shapely.linestrings(np.unique(ends, axis=0).reshape(-1, 2, 2))


def _open_lines(path: Path, layer: str | None) -> gpd.GeoDataFrame:
    found = open_shapes(path, layer, "lines", MAX_SPOTS)
    wrong = found.is_empty | ~found.geom_type.isin(["LineString", "MultiLineString"])
    if wrong.any():
        rows = name_rows(np.flatnonzero(wrong) + 1)
        raise InputError(f"{rows}: the shape is not a line; remove it, or use --areas for polygons")
    return gpd.GeoDataFrame(geometry=in_degrees(found.geometry))
