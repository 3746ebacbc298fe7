"""What the photos say of each building and area, and the order in which to visit them."""

from datetime import date

import geopandas as gpd
import numpy as np
import pandas as pd

from culicast.facade.grades import BEST, POOR, WORST, chance_of_poor
from culicast.facade.maps.intervals import mean_interval

KNOWN = "known"
_YEAR = pd.Timedelta(days=365.25)
# How many sound buildings are added to an area, and sound photos to a building, to rank it. Any
# other share than 0 would lift thin evidence of no poor facade over solid evidence of a few.
_AREA_PADDING, _BUILDING_PADDING = 5, 1


def assess(
    rows: pd.DataFrame, areas: gpd.GeoDataFrame, min_photos: int, today: date
) -> tuple[gpd.GeoDataFrame, pd.DataFrame]:
    """The areas and the buildings, each in order of `rank`. Unknown areas come last, with none."""
    # A model's grades shrink to the middle, so counting its poor grades would miss many.
    chance = chance_of_poor(rows)
    rows = rows.assign(
        poor=chance.fillna((rows["grade"] <= POOR).astype(float)),
        taken=rows["taken"].where(rows["taken"] <= pd.Timestamp(today)),  # a camera's wrong clock
    )
    buildings = _buildings(rows)
    table = areas.join(_estimates(buildings, min_photos)).join(_ages(rows, today))
    counts = table[["buildings", "photos", "undated"]].fillna(0).astype(int)
    table = table.assign(**counts, photos_needed=(min_photos - counts["buildings"]).clip(lower=0))
    few = np.where(table["buildings"] > 0, "unknown: too few photos", "unknown: no photos")
    table.insert(2, "status", np.where(table["photos_needed"] > 0, few, KNOWN))

    block = buildings.groupby("area")["chance_poor"]
    buildings = buildings.assign(
        area=areas["area"].array.take(buildings["area"].to_numpy()),
        priority=_padded(buildings["chance_poor"], buildings["photos"], _BUILDING_PADDING),
        around=_padded(block.transform("mean"), block.transform("size"), _AREA_PADDING),
    )
    return (
        _ranked(table, {"priority": False, "mean_grade": True, "buildings": False}),
        _ranked(
            buildings, {"priority": False, "mean_grade": True, "around": False, "lon": True}
        ).drop(columns="around"),
    )


def _buildings(rows: pd.DataFrame) -> pd.DataFrame:
    buildings = rows.groupby("site").agg(
        building=("building", "first"),
        image=("image", "first"),
        area=("area", "first"),
        lon=("lon", "median"),
        lat=("lat", "median"),
        photos=("photo", "nunique"),
        mean_grade=("grade", "mean"),
        chance_poor=("poor", "mean"),
        newest=("taken", "max"),
    )
    return buildings.round({"lon": 7, "lat": 7})


def _estimates(buildings: pd.DataFrame, min_photos: int) -> pd.DataFrame:
    scaled = (buildings["mean_grade"] - WORST) / (BEST - WORST)
    parts = buildings[["photos", "chance_poor"]].assign(buildings=1, sum=scaled, squares=scaled**2)
    totals = parts.groupby(buildings["area"]).sum()
    known = totals[totals["buildings"] >= min_photos]
    count, poor, total, squares = known[["buildings", "chance_poor", "sum", "squares"]].to_numpy().T
    # A building is poor or not, whatever its chance, so the share varies as 0s and 1s do.
    shares = poor / count, *mean_interval(count, poor, poor)
    grades = total / count, *mean_interval(count, total, squares)
    found = {"priority": _padded(shares[0], count, _AREA_PADDING)}
    for end, share in zip(("", "_low", "_high"), shares, strict=True):
        found[f"share_poor{end}"] = share
    for end, grade in zip(("", "_low", "_high"), grades, strict=True):
        found[f"mean_grade{end}"] = WORST + (BEST - WORST) * grade
    return totals[["buildings", "photos"]].join(pd.DataFrame(found, known.index))


def _padded(share: pd.Series, count: pd.Series, padding: int) -> pd.Series:
    return share * count / (count + padding)


def _ages(rows: pd.DataFrame, today: date) -> pd.DataFrame:
    photos = rows.drop_duplicates(["site", "photo"])
    taken = photos.groupby("area")["taken"]
    return pd.DataFrame(
        {
            "age_years": ((pd.Timestamp(today) - taken.median()) / _YEAR).round(1),
            "oldest": taken.min(),
            "newest": taken.max(),
            "undated": taken.size() - taken.count(),
        }
    )


def _ranked(table: pd.DataFrame, ascending: dict[str, bool]) -> pd.DataFrame:
    # Rounding first keeps the order of the file's rows, through the order of sums, out of ties.
    estimates = table.filter(regex="^(priority|share_|mean_|chance_|around)").round(4)
    table = table.assign(**estimates).sort_values(
        list(ascending), ascending=list(ascending.values()), ignore_index=True
    )
    ranks = pd.Series(table.index + 1, dtype="Int64").where(table["priority"].notna())
    table.insert(0, "rank", ranks)
    return table
