"""From validated inputs to the tables that the model reads."""

from datetime import date

import pandas as pd

from culicast.core.areas import area_ids, containing
from culicast.core.errors import InputError, some
from culicast.core.schema import Tables
from culicast.wnv.cube.reading import published_by
from culicast.wnv.map.params import MapParams

# From the likely day of infection to the detection.
_DELAY_DAYS = {"mosquito": 7, "bird": 10, "equid": 30}
_CLINICAL_EQUID_DELAY_DAYS = 7


def prepare(inputs: Tables, params: MapParams, through: date | None = None) -> Tables:
    """Drop all that was reported after `through`. Human cases go no further than this.

    areas     area, name and geometry, of the region
    points    infected, date, reported, host, positive, trap, lon, lat, count
    left_out  reason, rows
    rasters   the cube's list
    """
    everywhere = inputs["areas"].sort_values("area", ignore_index=True)
    chosen = area_ids(params.region, everywhere, "wnv-map.region") or everywhere["area"]
    areas = everywhere[everywhere["area"].isin(chosen)].reset_index(drop=True)

    columns = ["date", "reported", "host", "lon", "lat", "count", "result", "clinical", "trap"]
    rows = inputs["detections"].reindex(columns=columns).astype({"lon": float, "lat": float})
    rows["reported"] = rows["reported"].astype("datetime64[s]").fillna(rows["date"])
    if through is not None:
        rows = rows[rows["reported"] <= pd.Timestamp(through)]
    negative = rows["result"].astype("boolean").eq(False).fillna(False).astype(bool)
    rows = rows.assign(positive=~negative)[negative | rows["count"].ne(0).fillna(True)]

    left_out = {}

    def without(unwanted: pd.Series, reason: str) -> pd.DataFrame:
        left_out[reason] = int(unwanted.sum())
        return rows[~unwanted]

    human = rows["host"] == "human"
    left_out["human cases"] = int(rows["count"][human & rows["positive"]].fillna(1).sum())
    rows = rows[~human]
    rows = without(rows[["lon", "lat"]].isna().any(axis=1), "rows with no position")
    rows = without(~rows["positive"] & (rows["host"] != "mosquito"), "negative birds and equids")
    rows = without(~_areas_of(rows, everywhere).isin(chosen), "rows outside wnv-map.region")

    clinical = (rows["host"] == "equid") & rows["clinical"].astype("boolean").fillna(False)
    delay = rows["host"].map(_DELAY_DAYS).mask(clinical, _CLINICAL_EQUID_DELAY_DAYS).astype(int)
    points = rows.assign(
        infected=(rows["date"] - pd.to_timedelta(delay, "D")).astype("datetime64[s]"),
        trap=rows["trap"].astype("str").fillna(""),
        count=rows["count"].fillna(1).astype(int),
    )[["reported", "infected", "date", "host", "positive", "lon", "lat", "trap", "count"]]
    return {
        "areas": areas[["area", "name", "geometry"]],
        "points": points.sort_values(list(points.columns), ignore_index=True),
        "left_out": pd.DataFrame({"reason": list(left_out), "rows": list(left_out.values())}),
        "rasters": published_by(inputs["rasters"], through),
    }


def _areas_of(rows: pd.DataFrame, areas: pd.DataFrame) -> pd.Series:
    """A row that names its area was let in without a look at its position."""
    found, remedy = containing(rows[["lon", "lat"]].astype(float), areas)
    if found.isna().any():
        lost = rows[found.isna()].itertuples()
        named = some(
            (f"{r.host} of {r.date:%Y-%m-%d} at lon {r.lon}, lat {r.lat}" for r in lost), 3
        )
        raise InputError(f"detections, {named}: the point lies in no area; {remedy}")
    return found
