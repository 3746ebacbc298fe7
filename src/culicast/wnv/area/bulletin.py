"""What a health office reads: one page, with its table as CSV and GeoJSON."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from culicast.core import pages
from culicast.core.errors import some
from culicast.core.export import write_csv
from culicast.core.files import read_json, write_text
from culicast.core.model import Outlook, Products
from culicast.core.outlines import outlines
from culicast.core.schema import Tables
from culicast.core.steps import Issue
from culicast.wnv.area.params import AreaParams
from culicast.wnv.area.scorer import DETECTION_FEATURES
from culicast.wnv.area.silence import SHORTEST_SILENCE_DAYS
from culicast.wnv.area.surveillance import Snapshot, Surveillance
from culicast.wnv.area.weather import PREFIX, variable_of

# Time of year and the region's pace are the same everywhere, so they set no area apart.
_DRIVERS = {
    "history": "past seasons",
    "own": "this season here",
    "nearby": "this season nearby",
    "weather": "weather",
}
_LABELS = _DRIVERS | {"season": "time of year", "region": "the whole region"}
_NOTABLE_LOG_ODDS = 0.25
_WATCH_LIST = 10
_GEOJSON = "bulletin.geojson"
_BANDS = {
    0: "#fdf6d8",
    0.05: "#fdd98a",
    0.15: "#f9a356",
    0.3: "#e8633a",
    0.5: "#b8261f",
    0.7: "#6d0f1b",
}


def publish(tables: Tables, params: AreaParams, outlook: Outlook, folder: Path) -> Products:
    issue = Issue(outlook.as_of)
    snapshot = Surveillance(tables, params).on(issue.as_of, issue.last_seen)
    positives = tables["detections"].query("count > 0")
    since = positives[positives["date"] > pd.Timestamp(issue.last_seen.end)]
    rows = outlook.rows
    if snapshot.silent_since is not None:  # this season's part is then assumed, not observed
        rows = rows.assign(driver_own=0.0, driver_nearby=0.0)
    table = _ranked(tables["areas"], rows, positives, since, issue)
    notes = [*_notes(tables, snapshot, outlook, table), *outlook.notes]

    files = {
        "bulletin": folder / "bulletin.csv",
        "geojson": folder / _GEOJSON,
        "report": folder / "bulletin.html",
    }
    write_csv(files["bulletin"], pd.DataFrame(table.drop(columns="geometry")))
    write_text(files["geojson"], table.to_json(drop_id=True))
    drawn = outlines(table)
    band = np.digitize(table["probability"].fillna(0), list(_BANDS)) - 1
    shown = table.assign(
        colour=np.array(list(_BANDS.values()))[band], path=drawn.paths, point=drawn.label_points
    )
    names = table.set_index("area")["name"]
    page = pages.render(
        "culicast.wnv.area",
        "bulletin.html",
        issue=issue,
        outlook=outlook,
        notes=notes,
        areas=shown.to_dict("records"),
        watched=shown[shown["status"] == "not yet positive"].head(_WATCH_LIST).to_dict("records"),
        since=_by_area(since).join(names).sort_values("name").to_dict("records"),
        last_report=snapshot.last_report,
        last_weather=tables["weather"]["date"].max().date() if len(tables["weather"]) else None,
        drawn=drawn,
        picture=(path := outlook.companions.get("picture")) and pages.png(path.read_bytes()),
        bands=list(_BANDS.items()),
    )
    write_text(files["report"], page)
    return Products(files, notes)


def chances(folder: Path) -> dict[str, float]:
    """Of each surveilled area, by its name. Areas that share a name have their id after it."""
    # Unlike the CSV, this has the names as they were given.
    areas = pd.DataFrame(each["properties"] for each in read_json(folder / _GEOJSON)["features"])
    shared = areas["name"].duplicated(keep=False)
    names = areas["name"].mask(shared, areas["name"] + " (" + areas["area"] + ")")
    return dict(areas["probability"].set_axis(names).dropna().items())


def _ranked(
    areas: gpd.GeoDataFrame,
    rows: pd.DataFrame,
    positives: pd.DataFrame,
    since: pd.DataFrame,
    issue: Issue,
) -> gpd.GeoDataFrame:
    scored = rows[["area", "probability", "baseline", "not_yet_positive", "weather_used"]]
    table = areas.merge(scored.assign(drivers=_drivers(rows)), on="area", how="left")
    this_year = positives[positives["date"].dt.year == issue.target.year]
    status = np.select(
        [
            ~table["surveilled"],
            ~table["area"].isin(this_year["area"]),
            table["not_yet_positive"].eq(True),
        ],
        ["unsurveilled", "not yet positive", "newly positive"],
        "positive",
    )
    table = table.assign(
        status=status,
        drivers=table["drivers"].fillna(""),
        reported_since=table["area"]
        .map(since.groupby("area")["count"].sum())
        .fillna(0)
        .astype(int),
        weather_used=table["weather_used"].eq(True),
        start=issue.target.start.isoformat(),
        end=issue.target.end.isoformat(),
    ).sort_values(["probability", "area"], ascending=[False, True], ignore_index=True)
    columns = "area name probability baseline status drivers reported_since weather_used start end"
    return table[[*columns.split(), "geometry"]]


def _drivers(rows: pd.DataFrame) -> list[str]:
    """The two things that most set each area apart from the average one."""
    effects = rows[[f"driver_{name}" for name in _DRIVERS]].to_numpy()
    labels = list(_DRIVERS.values())
    return [
        "; ".join(
            f"{labels[driver]} ({'raises' if area[driver] > 0 else 'lowers'})"
            for driver in np.argsort(-np.abs(area))[:2]
            if abs(area[driver]) >= _NOTABLE_LOG_ODDS
        )
        for area in effects - effects.mean(axis=0)
    ]


def _by_area(detections: pd.DataFrame) -> pd.DataFrame:
    counts = detections.groupby(["area", "host"], as_index=False)["count"].sum()
    counts["hosts"] = counts["host"] + " " + counts["count"].astype(int).astype("str")
    return counts.groupby("area")[["hosts"]].agg(", ".join)


def _notes(tables: Tables, snapshot: Snapshot, outlook: Outlook, table: pd.DataFrame) -> list[str]:
    notes = []
    year, _ = snapshot.at(Issue(outlook.as_of).target)
    if snapshot.silent_since is not None:
        notes.append(
            f"Reports have stopped: none since {pages.day(snapshot.silent_since)}, far longer than "
            "usual for the time of year. The silence is treated as unknown, not as a quiet season, "
            "and areas shown as not yet positive may have turned. Check the feed."
        )
    elif snapshot.silent[year].any():
        notes.append("Reports stopped for a long while this year. That gap is treated as unknown.")
    elif (
        snapshot.last_report and (outlook.as_of - snapshot.last_report).days > SHORTEST_SILENCE_DAYS
    ):
        notes.append(
            f"The latest report is from {pages.day(snapshot.last_report)}. The time since is read "
            "as quiet; if reports are being held up, the chances are too low."
        )
    if outlook.untrained_groups:
        names = table["name"][table["area"].isin(outlook.untrained_groups)]
        notes.append(
            f"The model was trained without {some(sorted(names))}. Where earlier seasons were not "
            "surveilled, the chance is too low."
        )
    notes += _weather_notes(tables["weather"], outlook, table[table["status"] != "unsurveilled"])
    drifted = {
        DETECTION_FEATURES.get(d["feature"], "weather") for d in outlook.drift if d["drifted"]
    }
    if drifted:
        notes.append(
            f"Some inputs are unlike those of any training season at this time of year "
            f"({some(sorted(_LABELS[name] for name in drifted))}), so past skill may not hold."
        )
    return notes


def _weather_notes(weather: pd.DataFrame, outlook: Outlook, surveilled: pd.DataFrame) -> list[str]:
    without = surveilled["name"][~surveilled["weather_used"]]
    if without.empty:
        return []
    if len(without) < len(surveilled):
        cause = f"Weather is missing or stale for {some(sorted(without))}, so their"
    elif weather.empty:
        cause = "There is no weather data, so this"
    elif not (used := [d["feature"] for d in outlook.drift if d["feature"].startswith(PREFIX)]):
        cause = "This model does not use weather (it had none, or did no better with it), so this"
    elif lacking := {variable_of(name) for name in used} - set(weather.columns):
        cause = f"The weather data lack {some(sorted(lacking))}, so this"
    else:
        variables = sorted({variable_of(name) for name in used})
        day, name = min((weather["date"][weather[name].notna()].max(), name) for name in variables)
        cause = f"Weather is missing or stale ({name} ends on {pages.day(day.date())}), so this"
    return [f"{cause} forecast comes from detections alone."]
