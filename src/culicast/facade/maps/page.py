"""The map that a health office reads."""

from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from culicast.core import pages
from culicast.facade.maps.drawing import Sheet, dots
from culicast.facade.maps.placing import STREET_METRES
from culicast.facade.maps.survey import OLD_YEARS, Survey

_MOST_LISTED = 200
_MOST_MARKED = 50
_MOST_DOTS = 20_000
_RISK = ("#fdeeb3", "#fdc877", "#f58d4b", "#d2422b", "#7d1220")
_AGE = ("#cfeadf", "#8ccdc4", "#4a9fc0", "#3561a7", "#33276f")


class View(NamedTuple):
    column: str
    title: str
    edges: tuple[float, ...]
    colours: tuple[str, ...]
    form: str  # of an edge, in the legend
    unknown: str  # why an area that has photos may have no value

    def bands(self, values: pd.Series) -> pd.Series:
        return pd.Series(np.digitize(values, self.edges), values.index).where(values.notna(), -1)

    def legend(self) -> list[tuple[str, str]]:
        edges = [self.form.format(edge) for edge in self.edges]
        between = [f"{low} to {high}" for low, high in pairwise(edges)]
        labels = [f"under {edges[0]}", *between, f"{edges[-1]} or more"]
        return list(zip(labels, self.colours, strict=True))


_FEW = "too few photos"
_VIEWS = (
    View("share_poor", "Share of poor facades", (0.1, 0.2, 0.35, 0.5), _RISK, "{:.0%}", _FEW),
    View("mean_grade", "Mean grade", (2.5, 3, 3.5, 4), _RISK[::-1], "{:g}", _FEW),
    View("age_years", "Photos' median age, years", (1, 2, OLD_YEARS, 8), _AGE, "{:g}", "undated"),
)


def page(survey: Survey) -> str:
    areas, sheet = survey.areas, Sheet(survey.areas)
    classes = [
        f"v{n}-" + view.bands(areas[view.column]).astype(str) for n, view in enumerate(_VIEWS)
    ]
    shown = areas.assign(path=sheet.paths(), classes=classes[0].str.cat(classes[1:], sep=" "))

    listed = survey.worklist.head(_MOST_LISTED)
    spots = sheet.points(listed)
    outlines = sheet.shapes[: len(listed)] if survey.plan.by == "area" else shapely.points(spots)
    listed = listed.assign(
        x=spots[:, 0],
        y=spots[:, 1],
        view=[sheet.view(shapely.get_coordinates(outline)) for outline in outlines],
    )
    dotted = survey.buildings.head(_MOST_DOTS if survey.plan.by == "building" else 0)
    bands = _VIEWS[0].bands(dotted["chance_poor"])
    # Open on the known areas' photos: one stray photo must not shrink them to specks.
    counted = survey.buildings["area"].isin(areas["area"][survey.known]) | (not survey.known.any())
    photographed = survey.buildings.loc[counted, ["lon", "lat"]].agg(["min", "max"])
    return pages.render(
        "culicast.facade.maps",
        "map.html",
        script="map.js",
        survey=survey,
        plan=survey.plan,
        views=_VIEWS,
        areas=shown.to_dict("records"),
        listed=listed.to_dict("records"),
        marked=_MOST_MARKED,
        most_listed=_MOST_LISTED,
        dots=[(_RISK[band], dots(sheet.points(rows))) for band, rows in dotted.groupby(bands)],
        dotted=len(dotted),
        whole=sheet.view(shapely.get_coordinates(sheet.shapes)),
        photographed=sheet.view(sheet.points(photographed)),
        imagery=_imagery(survey.credits),
        street_metres=STREET_METRES,
    )


def _imagery(credits: pd.DataFrame) -> list[tuple[str, str, int, list[str]]]:
    """Source, licence, the number of photos, and the names to credit."""
    named = credits.fillna({"source": "not given", "licence": "not given"})
    kinds = islice(named.groupby(["source", "licence"], sort=False), _MOST_LISTED)
    return [
        (source, licence, int(rows["photos"].sum()), list(rows["credit"].dropna()))
        for (source, licence), rows in kinds
    ]
