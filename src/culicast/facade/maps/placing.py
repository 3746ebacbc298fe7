"""Which photos go on the map, in which area, and of which building."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from culicast.core.areas import LON_LAT, in_metres

# A photo is taken from the street, which a block's outline leaves out.
STREET_METRES = 30
SWAPPED = "with lon and lat that look swapped"
_POINTS_AT_ONCE = 100_000
_BUILDING_DEGREES = 0.003  # about 300 m: no building's photos lie further apart


def place(scores: pd.DataFrame, areas: gpd.GeoDataFrame) -> tuple[pd.DataFrame, dict[str, int]]:
    """The rows to map, with `area` as a position in `areas`, and how many are not, by cause."""
    lon, lat = scores["lon"], scores["lat"]
    faults = {
        "with a problem": scores["problem"].notna(),
        "with no grade": scores["grade"].isna(),
        # A camera with no fix writes zeros.
        "with no position": lon.isna() | lat.isna() | ((lon == 0) & (lat == 0)),
    }
    left_off, usable = {}, pd.Series(True, scores.index)
    for cause, faulty in faults.items():
        left_off[cause] = int((faulty & usable).sum())
        usable &= ~faulty
    shapes = in_metres(areas)
    area = _area_at(lon[usable], lat[usable], shapes)
    outside = area.index[area.isna()]
    left_off[SWAPPED] = int(_area_at(lat[outside], lon[outside], shapes).count())
    left_off["outside every area"] = len(outside) - left_off[SWAPPED]
    area = area.dropna().astype(int)
    return scores.loc[area.index].assign(area=area), left_off


def _area_at(lon: pd.Series, lat: pd.Series, shapes: gpd.GeoSeries) -> pd.Series:
    """The area that holds each point, or else the nearest across a street. The first wins a tie."""
    found = np.full(len(lon), np.inf)
    for start in range(0, len(lon), _POINTS_AT_ONCE):
        part = slice(start, start + _POINTS_AT_ONCE)
        spots = gpd.GeoSeries.from_xy(lon.iloc[part], lat.iloc[part], crs=LON_LAT)
        spots = spots.to_crs(shapes.crs).to_numpy()
        possible = np.flatnonzero(shapely.is_valid(spots))
        area, spot = shapely.STRtree(spots[possible]).query(shapes.to_numpy(), "intersects")
        np.minimum.at(found[part], possible[spot], area)
        rest = possible[np.isinf(found[part][possible])]
        spot, area = shapes.sindex.nearest(spots[rest], max_distance=STREET_METRES)
        np.minimum.at(found[part], rest[spot], area)
    return pd.Series(found, lon.index).replace(np.inf, np.nan)


def identify(rows: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Add numbers for the `photo` and its `site`, the building, and put each site in one area.

    Also count the building ids that are used in places too far apart, as house numbers are.
    """
    repeated = rows.groupby(["image", "lon", "lat"], sort=False).ngroup()
    photo = repeated.fillna(pd.Series(len(rows) + np.arange(len(rows)), rows.index)).astype(int)
    building = pd.Series(pd.factorize(rows["building"].str.lower(), sort=True)[0], rows.index)
    named, positions = building >= 0, rows[["lon", "lat"]].groupby(building)
    spread = (positions.transform("max") - positions.transform("min")).max(axis=1)
    reused = named & (spread > _BUILDING_DEGREES)
    site = rows.groupby([building, photo.where(~named, 0), rows["area"].where(reused, 0)]).ngroup()
    # Photos of a corner house can fall in two areas. The one with most of them has it.
    votes = rows.groupby([site.rename("site"), "area"]).size().reset_index(name="photos")
    home = votes.sort_values("photos", ascending=False, kind="stable").drop_duplicates("site")
    area = site.map(home.set_index("site")["area"])
    return rows.assign(photo=photo, site=site, area=area), building[reused].nunique()
