"""What a forecast publishes: GeoTIFFs, a page with the map, an animation and tables."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from affine import Affine
from rasterio.features import rasterize

from culicast.core import pages
from culicast.core.export import write_csv
from culicast.core.files import write_text
from culicast.core.language import LANGUAGES, Message, in_every_language
from culicast.core.metrics import ratio
from culicast.core.model import Outlook, Products
from culicast.core.outlines import svg_path
from culicast.core.schema import Tables
from culicast.core.steps import STEPS_PER_YEAR, Issue, Step, step_indices
from culicast.wnv.cube.reading import Cube
from culicast.wnv.map import pictures, season
from culicast.wnv.map.canvas import Canvas
from culicast.wnv.map.drawing import MOSTLY_FILLED, UNLIKE_TRAINING, Plate
from culicast.wnv.map.forecast import MAP_FILE
from culicast.wnv.map.lags import Archive, Lags
from culicast.wnv.map.notes import forecast_notes
from culicast.wnv.map.params import THRESHOLD, MapParams

# Pixels on the longer side: of the forecast on its page, and of all other pictures.
_FINE, _COARSE = 5_200, 1_300
_PAGE = "map.html"
_FILES = {
    "map": MAP_FILE,
    "bulletin": "areas.csv",
    "season": "season.tif",
    "curve": "curve.csv",
    **in_every_language({"report": _PAGE, "picture": "map.png", "animation": "season.gif"}),
}


def publish(tables: Tables, params: MapParams, outlook: Outlook, folder: Path) -> Products:
    issue, files = Issue(outlook.as_of), {role: folder / name for role, name in _FILES.items()}
    canvas, cube = Canvas(tables["areas"], params), Cube(tables["rasters"])
    lags = season.lags_by_step(Archive(cube, outlook.details["sensors"]), issue, params)
    now, steps = lags[issue.target], [step for step in lags if step.year == issue.target.year]
    maps = {step: folder / f"hindcast-{step.start}.tif" for step in steps} | {
        issue.target: files["map"]
    }
    season.draw_steps(Plate.of(canvas, cube, outlook.weights), lags, maps, outlook)
    season.add_up(maps, canvas.grid, files["season"], now.currency)
    curve = _with_cases(season.regional_curve(lags, outlook, params), tables["points"])
    write_csv(files["curve"], curve)

    forecast = pictures.shrunk(files["map"], _FINE)
    areas = _by_area(canvas, forecast, issue).assign(baseline=outlook.rows["baseline"].iloc[0])
    write_csv(files["bulletin"], areas.assign(**now.currency))
    notes = [*forecast_notes(now, areas, steps, outlook, params), *outlook.notes]

    coarse = {s: pictures.suitability_classes(pictures.shrunk(maps[s], _COARSE)) for s in steps}
    frames = [(_title(step, lags[step], outlook), classes) for step, classes in coarse.items()]
    views = _views(coarse | {issue.target: pictures.suitability_classes(forecast)}, files["season"])
    inverse = (~canvas.grid.transform).to_shapely()
    outlines = canvas.areas.affine_transform(inverse).simplify(0.3).map(svg_path)
    values = {
        "page": _PAGE,
        "issue": issue,
        "outlook": outlook,
        "lags": now,
        "notes": notes,
        "grid": canvas.grid,
        "views": views,
        "outlines": list(zip(canvas.areas["name"], outlines, strict=True)),
        "areas": areas.to_dict("records"),
        "files": _FILES,
    }
    for language in LANGUAGES:
        images = pictures.draw_frames(frames, canvas.grid, canvas.areas, outlook.notes, language)
        images[-1].save(files[language.role("picture")])
        pictures.animate(images, files[language.role("animation")])
        plot = pages.embedded(pictures.curve_plot(curve, language))
        page = pages.render("culicast.wnv.map", _PAGE, "map.js", language, curve=plot, **values)
        write_text(files[language.role("report")], page)
    return Products(files, notes)


def _title(step: Step, lags: Lags, outlook: Outlook) -> Message:
    """A picture travels without its page, so it carries the page's warnings."""
    if step == Issue(outlook.as_of).target:
        title = Message("Forecast for {start} to {end}", start=step.start, end=step.end)
    else:
        title = Message("Hindcast for {start} to {end}", start=step.start, end=step.end)
    if outlook.replay or outlook.late:
        mark = Message("REPLAY") if outlook.replay else Message("LATE")
        title = Message("{mark}: {title}", mark=mark, title=title)
    if lags.late:
        imagery = Message("LATE IMAGERY: some only to {day}", day=lags.through)
    else:
        imagery = Message("Imagery to {day}", day=lags.through)
    return Message("{title}\n{imagery}", title=title, imagery=imagery)


def _views(steps: Mapping[Step, pictures.Classes], summary: Path) -> list[dict[str, object]]:
    """The page's pictures, with the forecast first."""
    order = sorted(steps)
    duration, onset = pictures.season_classes(pictures.shrunk(summary, _COARSE), order[0])
    names = [
        Message("Forecast, from {day}", day=order[-1].start),
        *(Message("Hindcast, from {day}", day=step.start) for step in reversed(order[:-1])),
    ]
    views = [
        *(
            (n, steps[step], pictures.SUITABILITY)
            for n, step in zip(names, order[::-1], strict=True)
        ),
        (Message("Season so far: steps above 0.5"), duration, pictures.duration_legend(order)),
        (Message("Season so far: onset"), onset, pictures.onset_legend(order)),
    ]
    return [
        {"name": name, "legend": legend, "image": pages.png(pictures.as_png(classes, legend))}
        for name, classes, legend in views
    ]


def _with_cases(curve: pd.DataFrame, points: pd.DataFrame) -> pd.DataFrame:
    """By their day of infection. A season before the reports, or a step after, has no count."""
    infected = step_indices(points["infected"].to_numpy())
    counts = points["count"].where(points["positive"], 0).groupby(infected).sum()
    steps = curve["year"] * STEPS_PER_YEAR + curve["step"] - 1
    cases = steps.map(counts).fillna(0).astype("Int64")
    observed = (curve["year"] >= points["date"].dt.year.min()) & (steps < infected.max(initial=0))
    return curve.assign(cases=cases.where(observed))


def _by_area(canvas: Canvas, bands: np.ndarray, issue: Issue) -> pd.DataFrame:
    scores, flags = bands
    scale = Affine.scale(canvas.grid.width / scores.shape[1], canvas.grid.height / len(scores))
    numbered = zip(canvas.areas.geometry, range(len(canvas.areas)), strict=True)
    transform = canvas.grid.transform @ scale
    places = rasterize(numbered, scores.shape, fill=-1, transform=transform, dtype="int16")
    mapped = (places >= 0) & ~np.isnan(scores)
    places, scores, flags = places[mapped], scores[mapped], flags[mapped].astype(np.uint8)
    pixels = np.bincount(places, minlength=len(canvas.areas)).astype(float)
    measures = {
        "suitability": scores,
        "share_above_half": scores > THRESHOLD,
        "share_unlike_training": flags & UNLIKE_TRAINING > 0,
        "share_mostly_filled": flags & MOSTLY_FILLED > 0,
    }
    table = pd.DataFrame(canvas.areas[["area", "name"]]).assign(
        **{
            name: ratio(np.bincount(places, values, len(pixels)).astype(float), pixels).round(4)
            for name, values in measures.items()
        },
        mapped_km2=(pixels * abs(transform.determinant) / 1e6).round(1),
        start=issue.target.start.isoformat(),
        end=issue.target.end.isoformat(),
    )
    return table.sort_values(["suitability", "area"], ascending=[False, True], ignore_index=True)
