"""Which photos go on the map, in which area, and of which building."""

import geopandas as gpd
import numpy as np
import pandas as pd

from culicast.core.areas import in_metres, shape_at
from culicast.core.language import Message

# A photo is taken from the street, which a block's outline leaves out.
STREET_METRES = 30
SWAPPED = Message("with lon and lat that look swapped")
_BUILDING_DEGREES = 0.003  # about 300 m: no building's photos lie further apart


def place(scores: pd.DataFrame, areas: gpd.GeoDataFrame) -> tuple[pd.DataFrame, dict[str, int]]:
    """The rows to map, with `area` as a position in `areas`, and how many are not, by cause."""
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
    area = shape_at(lon[usable], lat[usable], shapes, STREET_METRES)
    outside = area.index[area.isna()]
    left_off[SWAPPED] = int(shape_at(lat[outside], lon[outside], shapes, STREET_METRES).count())
    left_off[Message("outside every area")] = len(outside) - left_off[SWAPPED]
    area = area.dropna().astype(int)
    return scores.loc[area.index].assign(area=area), left_off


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
