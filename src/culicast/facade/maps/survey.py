"""All that a map is made from."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

import geopandas as gpd
import pandas as pd

from culicast.core.areas import LON_LAT, inner_points
from culicast.core.errors import InputError
from culicast.core.language import Message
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
    published: bool = False  # so the map shows no building beyond the worklist


@dataclass(frozen=True)
class Survey:
    plan: Plan
    areas: gpd.GeoDataFrame
    buildings: pd.DataFrame
    worklist: gpd.GeoDataFrame  # with a `lon` and `lat` to go to
    credits: pd.DataFrame  # photos by source, licence and credit
    left_off: dict[str, int]  # rows, by cause
    corrected: int  # rows on the map
    from_chances: bool  # some of the share poor is a model's chances
    notes: list[str]

    @property
    def known(self) -> pd.Series:
        return self.areas["status"] == KNOWN


def survey(scores: pd.DataFrame, areas: gpd.GeoDataFrame, plan: Plan) -> Survey:
    rows, left_off = place(scores, areas)
    causes = [Message("{n:,} {cause}", n=n, cause=cause) for cause, n in left_off.items() if n]
    swap = Message("If the two columns are swapped, use --column lon=lat --column lat=lon.")
    if rows.empty:
        check = "Check that it has grades, and positions in degrees within the areas."
        raise InputError(
            f"has no row that can go on the map ({', '.join(causes) or 'it is empty'}). "
            f"{swap if left_off[SWAPPED] else check}"
        )
    rows, reused = identify(rows)
    table, buildings = assess(rows, areas, plan.min_photos, plan.today)
    photos = rows.drop_duplicates(["site", "photo"])
    credits = photos.groupby(["source", "licence", "credit"], dropna=False).size()

    notes: list[str] = []
    if causes:
        note = Message("Rows left off the map: {causes}.", causes=causes)
        notes.append(Message("{note} {swap}", note=note, swap=swap) if left_off[SWAPPED] else note)
    old = photos["taken"] < pd.Timestamp(plan.today) - pd.DateOffset(years=OLD_YEARS)
    unnamed = ~photos["named"]
    corrected = int(rows["corrected"].sum())
    counts = {
        Message("Grades given or corrected by hand, which overrule the model"): corrected,
        Message("Photos with no building id, each counted as a building"): unnamed.sum(),
        Message("Building ids used in places far apart, and so counted once in each place"): reused,
        Message(
            "Photos over {years} years old, which may not show the facade as it is", years=OLD_YEARS
        ): old.sum(),
    }
    notes += [Message("{what}: {n:,}.", what=what, n=n) for what, n in counts.items() if n]
    return Survey(
        plan=plan,
        areas=table,
        buildings=buildings,
        worklist=_worklist(table, buildings, plan),
        credits=credits.sort_values(ascending=False, kind="stable").reset_index(name="photos"),
        left_off=left_off,
        corrected=corrected,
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
