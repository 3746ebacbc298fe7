"""Which photos go on the map, in which area, and of which building."""

import geopandas as gpd
import numpy as np
import pandas as pd

from culicast.core.areas import LON_LAT, in_metres, shape_at
from culicast.core.cells import respelled
from culicast.core.language import Message
from culicast.facade.buildings import building_ids, cartesian, neighbourhoods

# A photo is taken from the street, which a block's outline leaves out.
STREET_METRES = 30
SWAPPED = Message("with lon and lat that look swapped")
_WIDEST_METRES = 300  # no building's photos lie further apart


def place(scores: pd.DataFrame, areas: gpd.GeoDataFrame) -> tuple[pd.DataFrame, dict[str, int]]:
    """The rows to map, and how many are not, by cause.

    `area` becomes a position in `areas`, and is `sure` if the row names it or lies inside it.
    """
    lon, lat = scores["lon"], scores["lat"]
    faults = {
        Message("with a problem"): scores["problem"].notna(),
        Message("with no grade"): scores["grade"].isna(),
        # A camera with no fix writes zeros.
        Message("with no position"): lon.isna() | lat.isna() | ((lon == 0) & (lat == 0)),
    }
    left_off: dict[str, int] = {}
    usable = pd.Series(True, scores.index)
    for cause, faulty in faults.items():
        left_off[cause] = int((faulty & usable).sum())
        usable &= ~faulty
    shapes = in_metres(areas)
    stated = _stated(scores[usable], areas, shapes)
    area = shape_at(lon[usable], lat[usable], shapes, STREET_METRES).mask(stated.notna(), stated)
    outside = area.index[area.isna()]
    left_off[SWAPPED] = int(shape_at(lat[outside], lon[outside], shapes, STREET_METRES).count())
    left_off[Message("outside every area")] = len(outside) - left_off[SWAPPED]
    area = area.dropna().astype(int)
    sure = _within(scores, area, shapes, 0) | stated[area.index].notna()
    return scores.loc[area.index].assign(area=area, sure=sure), left_off


def _stated(rows: pd.DataFrame, areas: gpd.GeoDataFrame, shapes: gpd.GeoSeries) -> pd.Series:
    """From the middle of a street, only the row itself can say which block it shows."""
    ids = respelled(rows["area"], areas["area"], areas["name"])
    named = ids.map({name: at for at, name in enumerate(areas["area"])}).dropna().astype(int)
    return named[_within(rows, named, shapes, STREET_METRES)].reindex(rows.index)


def _within(rows: pd.DataFrame, area: pd.Series, shapes: gpd.GeoSeries, metres: float) -> pd.Series:
    """For each row that `area` has, whether it lies so near to that one of the shapes."""
    lon, lat = rows.loc[area.index, ["lon", "lat"]].to_numpy().T
    spots = gpd.GeoSeries.from_xy(lon, lat, crs=LON_LAT).to_crs(shapes.crs)
    with np.errstate(invalid="ignore"):  # a position that is not in degrees
        near = shapes.iloc[area].dwithin(spots, metres, align=False)
    return pd.Series(near.to_numpy(), area.index)


def identify(rows: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Add numbers for the `photo` and its `site`, the building, and put each site in one area.

    Also count the building ids that are used in several places, as house numbers are.
    """
    repeated = rows.groupby(["image", "lon", "lat"], sort=False).ngroup()
    photo = repeated.fillna(pd.Series(len(rows) + np.arange(len(rows)), rows.index)).astype(int)
    ids = building_ids(rows["building"])
    named = ids.notna()
    near = neighbourhoods(rows[named], ids[named], rows["area"][named]).reindex(rows.index)
    ids = ids.mask(_too_wide(rows, near))  # such as "house", all along a street
    linked = near.where(ids.notna(), -1 - photo).rename("linked")
    area = _home(rows, linked)
    site = rows.groupby([linked, area]).ngroup()
    rows = rows.assign(photo=photo, site=site, area=area, named=ids.notna())
    return rows, int((site.groupby(ids).nunique() > 1).sum())


def _home(rows: pd.DataFrame, linked: pd.Series) -> pd.Series:
    """Each area that surely has one of the linked photos has a building of its own.

    Any other photo was taken from the street, and goes where most of those linked to it are.
    """
    sure = rows.groupby([linked, "area"])["sure"]
    votes = sure.agg(["sum", "size"]).sort_values(["sum", "size"], ascending=False).reset_index()
    most = votes.drop_duplicates("linked").set_index("linked")["area"]
    return rows["area"].where(sure.transform("any"), linked.map(most))


def _too_wide(rows: pd.DataFrame, keys: pd.Series) -> pd.Series:
    points = pd.DataFrame(cartesian(rows), rows.index).groupby(keys, dropna=False)
    spread = (points.transform("max") - points.transform("min")).max(axis=1)
    return keys.notna() & (spread > _WIDEST_METRES)
