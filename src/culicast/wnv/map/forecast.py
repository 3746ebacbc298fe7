"""The rows by which the lifecycle follows a map: a survey of it, and its outcomes."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rasterio
from pyproj import Transformer

from culicast.core.areas import LON_LAT
from culicast.core.errors import NotReadyError
from culicast.core.language import Message
from culicast.core.schema import Tables
from culicast.core.steps import Step
from culicast.wnv.cube.reading import Cube
from culicast.wnv.map.canvas import Canvas, Lowland
from culicast.wnv.map.features import with_features
from culicast.wnv.map.lags import Archive, feature_names
from culicast.wnv.map.params import MapParams
from culicast.wnv.map.samples import KEYS, as_groups, draw_points, with_keys

MAP_FILE = "suitability.tif"
_SURVEY_PIXELS, _SURVEY_TRIES = 1_000, 30_000


def survey_rows(
    tables: Tables, params: MapParams, as_of: date, details: Mapping[str, Any]
) -> pd.DataFrame:
    """Pixels spread evenly over the lowland. They stand for it in drift and in its curve."""
    issue, cube = params.issue(as_of), Cube(tables["rasters"])
    lags = Archive(cube, details["sensors"]).lags(issue)
    canvas = Canvas(tables["areas"], params)
    x, y = Lowland(canvas, cube).spread(_SURVEY_TRIES, params.seed)
    rows = pd.DataFrame({"x": x, "y": y, "step": issue.target.index}).drop_duplicates()
    rows = with_keys(rows[:_SURVEY_PIXELS], canvas).reset_index(drop=True)
    if len(rows):
        rows = with_features(rows, {issue.target.index: lags}, params)
        rows = rows.dropna(subset=feature_names(params.layers), ignore_index=True)
    if rows.empty:
        raise NotReadyError(Message("The rasters cover none of the region's lowland"))
    return rows.assign(baseline=details["season_shape"][issue.target.number - 1])


def outcomes(tables: Tables, params: MapParams) -> pd.DataFrame:
    """The samples of every step that later reports have passed."""
    points, canvas = tables["points"], Canvas(tables["areas"], params)
    if not points["positive"].any():
        return pd.DataFrame(columns=[*KEYS, "truth"])
    drawn, _ = draw_points(points, canvas, Lowland(canvas, Cube(tables["rasters"])), params)
    ended = drawn[drawn["step"] < Step.of(points["infected"].max().date()).index]
    return as_groups(ended, canvas, params)[[*KEYS, "truth"]]


def look_up(folder: Path, outcomes: pd.DataFrame) -> pd.DataFrame:
    """What the published map said where there is an outcome."""
    with rasterio.open(folder / MAP_FILE) as image:
        rows = outcomes[outcomes["start"] == image.tags()["start"]]
        to_map = Transformer.from_crs(LON_LAT, image.crs, always_xy=True)
        x, y = to_map.transform(rows["lon"].to_numpy(float), rows["lat"].to_numpy(float))
        scores = [value[0] for value in image.sample(zip(x, y, strict=True), 1)]
    # Within one step, the baseline is the same everywhere.
    return rows.assign(suitability=np.array(scores, float), baseline=0.5).dropna()
