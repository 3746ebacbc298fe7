"""What a health office reads: one page in each language, with its table as CSV and GeoJSON."""

from collections import defaultdict
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from culicast.core import pages
from culicast.core.export import write_csv
from culicast.core.files import read_json, write_text
from culicast.core.language import LANGUAGES, Message, in_every_language
from culicast.core.model import Outlook, Products
from culicast.core.outlines import outlines
from culicast.core.schema import Tables
from culicast.core.steps import Issue
from culicast.wnv.area.notes import DRIVERS, forecast_notes
from culicast.wnv.area.params import AreaParams
from culicast.wnv.area.surveillance import Surveillance

Drivers = dict[str, list[tuple[Message, bool]]]  # by area: a label, and whether it raises
_NOTABLE_LOG_ODDS = 0.25
_WATCH_LIST = 10
_GEOJSON, _PAGE = "bulletin.geojson", "bulletin.html"
_FILES = {"bulletin": "bulletin.csv", "geojson": _GEOJSON, **in_every_language({"report": _PAGE})}
_HOSTS = {
    str(host): host
    for host in (Message("human"), Message("equid"), Message("bird"), Message("mosquito"))
}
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
    drivers = _drivers(rows)
    table = _ranked(tables["areas"], rows, drivers, positives, since, issue)
    notes = [*forecast_notes(tables, snapshot, outlook, table), *outlook.notes]

    files = {role: folder / name for role, name in _FILES.items()}
    write_csv(files["bulletin"], pd.DataFrame(table.drop(columns="geometry")))
    write_text(files["geojson"], table.to_json(drop_id=True))
    drawn = outlines(table)
    band = np.digitize(table["probability"].fillna(0), list(_BANDS)) - 1
    shown = table.assign(
        colour=np.array(list(_BANDS.values()))[band], path=drawn.paths, point=drawn.label_points
    )
    watched = shown[shown["status"] == "not yet positive"].head(_WATCH_LIST)
    values = {
        "page": _PAGE,
        "issue": issue,
        "outlook": outlook,
        "notes": notes,
        "hosts": [_HOSTS[host] for host in _HOSTS if (tables["detections"]["host"] == host).any()],
        "areas": shown.to_dict("records"),
        "watched": watched.to_dict("records"),
        "drivers_of": drivers,
        "since": _by_area(since, table.set_index("area")["name"]),
        "last_report": snapshot.last_report,
        "last_weather": tables["weather"]["date"].max().date() if len(tables["weather"]) else None,
        "drawn": drawn,
        "bands": list(_BANDS.items()),
    }
    for language in LANGUAGES:
        path = outlook.companions.get(language.role("picture"))
        picture = path and pages.png(path.read_bytes())
        page = pages.render("culicast.wnv.area", _PAGE, None, language, picture=picture, **values)
        write_text(files[language.role("report")], page)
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
    drivers: Drivers,
    positives: pd.DataFrame,
    since: pd.DataFrame,
    issue: Issue,
) -> gpd.GeoDataFrame:
    scored = rows[["area", "probability", "baseline", "not_yet_positive", "weather_used"]]
    in_words = [
        "; ".join(
            f"{label} ({'raises' if raises else 'lowers'})" for label, raises in drivers[area]
        )
        for area in rows["area"]
    ]
    table = areas.merge(scored.assign(drivers=in_words), on="area", how="left")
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


def _drivers(rows: pd.DataFrame) -> Drivers:
    """The two things that most set each area apart from the average one."""
    effects = rows[[f"driver_{name}" for name in DRIVERS]].to_numpy()
    labels = list(DRIVERS.values())
    return {
        area: [
            (labels[driver], apart[driver] > 0)
            for driver in np.argsort(-np.abs(apart))[:2]
            if abs(apart[driver]) >= _NOTABLE_LOG_ODDS
        ]
        for area, apart in zip(rows["area"], effects - effects.mean(axis=0), strict=True)
    }


def _by_area(
    detections: pd.DataFrame, names: pd.Series
) -> list[tuple[str, list[tuple[Message, int]]]]:
    """Each area's name, with its counts by host."""
    hosts = defaultdict(list)
    for (area, host), count in detections.groupby(["area", "host"])["count"].sum().items():
        hosts[area].append((_HOSTS[host], int(count)))
    return sorted((names[area], counts) for area, counts in hosts.items())
