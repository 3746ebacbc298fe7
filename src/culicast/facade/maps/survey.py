"""All that a map is made from."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

import geopandas as gpd
import pandas as pd

from culicast.core.areas import LON_LAT, inner_points
from culicast.core.errors import InputError
from culicast.facade.grades import chance_of_poor
from culicast.facade.maps.estimates import KNOWN, assess
from culicast.facade.maps.placing import SWAPPED, identify, place

OLD_YEARS = 5


@dataclass(frozen=True)
class Plan:
    by: Literal["area", "building"]
    budget: int  # how many of those can be visited
    min_photos: int  # of different buildings, for an area to be known
    today: date


@dataclass(frozen=True)
class Survey:
    plan: Plan
    areas: gpd.GeoDataFrame
    buildings: pd.DataFrame
    worklist: gpd.GeoDataFrame  # with a `lon` and `lat` to go to
    credits: pd.DataFrame  # photos by source, licence and credit
    left_off: dict[str, int]  # rows, by cause
    from_chances: bool  # some of the share poor is a model's chances
    notes: list[str]

    @property
    def known(self) -> pd.Series:
        return self.areas["status"] == KNOWN


def survey(scores: pd.DataFrame, areas: gpd.GeoDataFrame, plan: Plan) -> Survey:
    rows, left_off = place(scores, areas)
    causes = ", ".join(f"{count:,} {cause}" for cause, count in left_off.items() if count)
    swap = " If the two columns are swapped, use --column lon=lat --column lat=lon."
    remedy = swap if left_off[SWAPPED] else ""
    if rows.empty:
        remedy = remedy or " Check that it has grades, and positions in degrees within the areas."
        raise InputError(f"has no row that can go on the map ({causes or 'it is empty'}).{remedy}")
    rows, reused = identify(rows)
    table, buildings = assess(rows, areas, plan.min_photos, plan.today)
    photos = rows.drop_duplicates(["site", "photo"])
    credits = photos.groupby(["source", "licence", "credit"], dropna=False).size()

    notes = [f"Rows left off the map: {causes}.{remedy}"] if causes else []
    old = photos["taken"] < pd.Timestamp(plan.today) - pd.DateOffset(years=OLD_YEARS)
    counts = {
        "Photos with no building id, each counted as a building": photos["building"].isna().sum(),
        "Building ids used in places far apart, and so counted once in each area": reused,
        f"Photos over {OLD_YEARS} years old, which may not show the facade as it is": old.sum(),
    }
    notes += [f"{what}: {count:,}." for what, count in counts.items() if count]
    return Survey(
        plan=plan,
        areas=table,
        buildings=buildings,
        worklist=_worklist(table, buildings, plan),
        credits=credits.sort_values(ascending=False, kind="stable").reset_index(name="photos"),
        left_off=left_off,
        from_chances=bool(chance_of_poor(rows).notna().any()),
        notes=notes,
    )


def _worklist(areas: gpd.GeoDataFrame, buildings: pd.DataFrame, plan: Plan) -> gpd.GeoDataFrame:
    if plan.by == "building":
        first = buildings.head(plan.budget)
        spots = gpd.points_from_xy(first["lon"], first["lat"])
        return gpd.GeoDataFrame(first, geometry=spots, crs=LON_LAT)
    first = areas[areas["status"] == KNOWN].head(plan.budget)
    lon, lat = inner_points(first).round(6).T
    return first.drop(columns=["status", "photos_needed"]).assign(lon=lon, lat=lat)
