"""The map that a health office reads, and the worklist that a crew carries."""

from collections.abc import Iterator
from functools import partial
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from culicast.core import pages
from culicast.core.language import LANGUAGES, Message
from culicast.facade.maps.drawing import Sheet, dots
from culicast.facade.maps.placing import STREET_METRES
from culicast.facade.maps.survey import OLD_YEARS, Survey

MAP, WORKLIST = "map.html", "worklist.html"
_MOST_LISTED = 200
_MOST_PRINTED = 5_000
_MOST_MARKED = 50
_MOST_DOTS = 20_000
_RISK = ("#fdeeb3", "#fdc877", "#f58d4b", "#d2422b", "#7d1220")
_AGE = ("#cfeadf", "#8ccdc4", "#4a9fc0", "#3561a7", "#33276f")


class View(NamedTuple):
    column: str
    title: str
    edges: tuple[float, ...]
    colours: tuple[str, ...]
    shares: bool  # the legend gives its edges as percentages
    unknown: str  # why an area that has photos may have no value

    def bands(self, values: pd.Series) -> pd.Series:
        """Of the figures as the page rounds them: 9.6% reads 10%, which is not under 10%."""
        scale, places = (100, 0) if self.shares else (1, 1)
        shown = [round(scale * value, places) / scale for value in values.tolist()]
        return pd.Series(np.digitize(shown, self.edges), values.index).where(values.notna(), -1)

    def legend(self) -> list[tuple[Message, str]]:
        edges = [
            Message("{edge:.0%}", edge=edge) if self.shares else Message("{edge:g}", edge=edge)
            for edge in self.edges
        ]
        labels = [
            Message("under {high}", high=edges[0]),
            *(Message("{low} to {high}", low=low, high=high) for low, high in pairwise(edges)),
            Message("{low} or more", low=edges[-1]),
        ]
        return list(zip(labels, self.colours, strict=True))


_FEW, _UNDATED = Message("too few photos"), Message("undated")
_VIEWS = (
    View("share_poor", Message("Share of poor facades"), (0.1, 0.2, 0.35, 0.5), _RISK, True, _FEW),
    View("mean_grade", Message("Mean grade"), (2.5, 3, 3.5, 4), _RISK[::-1], False, _FEW),
    View(
        "age_years",
        Message("Photos' median age, years"),
        (1, 2, OLD_YEARS, 8),
        _AGE,
        False,
        _UNDATED,
    ),
)


def written(survey: Survey) -> Iterator[tuple[str, str]]:
    """Each page's file name and text, beginning with the English map."""
    shown = _on_map(survey)
    printed = survey.worklist.head(_MOST_PRINTED).to_dict("records")
    for language in LANGUAGES:
        render = partial(pages.render, "culicast.facade.maps", language=language, survey=survey)
        yield language.file(MAP), render(MAP, "map.js", page=MAP, worklist=WORKLIST, **shown)
        yield language.file(WORKLIST), render(WORKLIST, page=WORKLIST, map=MAP, listed=printed)


def _on_map(survey: Survey) -> dict[str, Any]:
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
    most = min(_MOST_DOTS, survey.plan.budget) if survey.plan.published else _MOST_DOTS
    dotted = survey.buildings.head(most if survey.plan.by == "building" else 0)
    bands = _VIEWS[0].bands(dotted["chance_poor"])
    # Open on the known areas' photos: one stray photo must not shrink them to specks.
    counted = survey.buildings["area"].isin(areas["area"][survey.known]) | (not survey.known.any())
    photographed = survey.buildings.loc[counted, ["lon", "lat"]].agg(["min", "max"])
    return {
        "plan": survey.plan,
        "views": _VIEWS,
        "areas": shown.to_dict("records"),
        "listed": listed.to_dict("records"),
        "marked": _MOST_MARKED,
        "most_listed": _MOST_LISTED,
        "dots": [(_RISK[band], dots(sheet.points(rows))) for band, rows in dotted.groupby(bands)],
        "dotted": len(dotted),
        "whole": sheet.view(shapely.get_coordinates(sheet.shapes)),
        "photographed": sheet.view(sheet.points(photographed)),
        "imagery": _imagery(survey.credits),
        "street_metres": STREET_METRES,
    }


def _imagery(credits: pd.DataFrame) -> list[tuple[str, str, int, list[str]]]:
    """Source, licence, the number of photos, and the names to credit."""
    named = credits.fillna({"source": "", "licence": ""})
    kinds = islice(named.groupby(["source", "licence"], sort=False), _MOST_LISTED)
    return [
        (source, licence, int(rows["photos"].sum()), list(rows["credit"].dropna()))
        for (source, licence), rows in kinds
    ]
