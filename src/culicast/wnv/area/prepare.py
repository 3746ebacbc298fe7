"""From validated inputs to the tables that the model reads."""

from datetime import date

import pandas as pd

from culicast.core.areas import area_ids, in_metres, locate
from culicast.core.errors import InputError, some
from culicast.core.schema import Tables
from culicast.wnv.area.params import AreaParams

WEATHER_KEYS = ["date", "area", "reported"]


def prepare(inputs: Tables, params: AreaParams, through: date | None = None) -> Tables:
    """Drop all that is dated or reported after `through`, and put the rest in one order.

    areas       area, name, surveilled, x and y in metres, geometry
    detections  date, reported, area, host, count (0 for a negative result); no positions
    weather     date, area, reported, and the variables, with the rasters' means among them
    feed        complete_through, the day up to which the user says that nothing is missing
    """
    areas = _areas(inputs["areas"], params)
    detections = _until(_located(inputs["detections"], areas), through)
    count = detections.get("count", pd.Series(1.0, index=detections.index)).fillna(1)
    detections = (
        detections.assign(count=count * detections.get("result", True))
        .astype({"count": float})
        .groupby(["date", "reported", "area", "host"], as_index=False)["count"]
        .sum()
    )
    sources = [locate(inputs["weather"], areas)] if "weather" in inputs else []
    if "rasters" in inputs and params.satellite:
        sources += _satellite_means(inputs["rasters"], through)
    if sources:
        weather = pd.concat([_until(source, through) for source in sources])
        variables = weather.dropna(axis=1, how="all").columns.difference(WEATHER_KEYS)
        weather = weather[[*WEATHER_KEYS, *sorted(variables)]]
        weather = weather.sort_values(WEATHER_KEYS, ignore_index=True)
    else:
        weather = detections[WEATHER_KEYS].iloc[:0]

    complete = pd.Timestamp(inputs["detections"].attrs.get("complete_through"))
    if through is not None and complete > pd.Timestamp(through):
        complete = pd.Timestamp(through)
    feed = pd.DataFrame({"complete_through": pd.Series([complete], dtype="datetime64[s]")})
    tables = {"areas": areas, "detections": detections, "weather": weather, "feed": feed}
    for table in tables.values():
        table.attrs = {}
    return tables


def _satellite_means(images: pd.DataFrame, through: date | None) -> list[pd.DataFrame]:
    from culicast.wnv.cube.layers import DATED
    from culicast.wnv.cube.reading import Cube, published_by

    cube = Cube(published_by(images, through))
    return [
        cube.by_area(layer, sensor).rename(columns={layer: f"satellite_{layer}"})
        for layer, sensor in cube.sensors(list(DATED)).items()
    ]


def _areas(areas: pd.DataFrame, params: AreaParams) -> pd.DataFrame:
    areas = areas.sort_values("area", ignore_index=True)
    marked = area_ids(params.unsurveilled, areas, "wnv-area.unsurveilled")
    watched = areas.get("surveilled", pd.Series(True, index=areas.index)).fillna(True).astype(bool)
    surveilled = watched & ~areas["area"].isin(marked)
    if not surveilled.any():
        raise InputError("Every area is marked as unsurveilled, so there is nothing to forecast")
    centres = in_metres(areas).centroid
    return areas[["area", "name", "geometry"]].assign(
        surveilled=surveilled, x=centres.x.round(), y=centres.y.round()
    )


def _located(table: pd.DataFrame, areas: pd.DataFrame) -> pd.DataFrame:
    table = locate(table, areas)
    # The flows validate this, but `dvc repro` alone does not.
    if strange := sorted(set(table["area"]) - set(areas["area"]), key=str):
        raise InputError(
            f"The stored detections have areas that `areas` lacks ({some(strange)}); read them "
            "anew with `culicast ingest`"
        )
    return table


def _until(table: pd.DataFrame, through: date | None) -> pd.DataFrame:
    table = table.assign(reported=table.get("reported", table["date"]).fillna(table["date"]))
    return table if through is None else table[table["reported"] <= pd.Timestamp(through)]
