"""What a bulletin's readers must know of its inputs."""

import pandas as pd

from culicast.core.language import Message, few
from culicast.core.model import Outlook
from culicast.core.schema import Tables
from culicast.core.steps import Issue
from culicast.wnv.area.scorer import DETECTION_FEATURES
from culicast.wnv.area.silence import SHORTEST_SILENCE_DAYS
from culicast.wnv.area.surveillance import Snapshot
from culicast.wnv.area.weather import PREFIX, variable_of

# Time of year and the region's pace are the same everywhere, so they set no area apart.
DRIVERS = {
    "history": Message("past seasons"),
    "own": Message("this season here"),
    "nearby": Message("this season nearby"),
    "weather": Message("weather"),
}
_LABELS = DRIVERS | {"season": Message("time of year"), "region": Message("the whole region")}


def forecast_notes(
    tables: Tables, snapshot: Snapshot, outlook: Outlook, table: pd.DataFrame
) -> list[Message]:
    notes = _silence_notes(snapshot, Issue(outlook.as_of))
    if outlook.untrained_groups:
        notes.append(
            Message(
                "The model was trained without {areas}. Where earlier seasons were not surveilled, "
                "the chance is too low.",
                areas=few(sorted(table["name"][table["area"].isin(outlook.untrained_groups)])),
            )
        )
    notes += _weather_notes(tables["weather"], outlook, table[table["status"] != "unsurveilled"])
    drifted = {
        DETECTION_FEATURES.get(d["feature"], "weather") for d in outlook.drift if d["drifted"]
    }
    if drifted:
        notes.append(
            Message(
                "Some inputs are unlike those of any training season at this time of year "
                "({inputs}), so past skill may not hold.",
                inputs=few(sorted(_LABELS[name] for name in drifted)),
            )
        )
    return notes


def _silence_notes(snapshot: Snapshot, issue: Issue) -> list[Message]:
    year, _ = snapshot.at(issue.target)
    if snapshot.silent_since is not None:
        note = Message(
            "Reports have stopped: none since {day}, far longer than usual for the time of year. "
            "The silence is treated as unknown, not as a quiet season, and areas shown as not yet "
            "positive may have turned. Check the feed.",
            day=snapshot.silent_since,
        )
    elif snapshot.silent[year].any():
        note = Message(
            "Reports stopped for a long while this year. That gap is treated as unknown."
        )
    elif snapshot.last_report and (issue.as_of - snapshot.last_report).days > SHORTEST_SILENCE_DAYS:
        note = Message(
            "The latest report is from {day}. The time since is read as quiet; if reports are "
            "being held up, the chances are too low.",
            day=snapshot.last_report,
        )
    else:
        return []
    return [note]


def _weather_notes(
    weather: pd.DataFrame, outlook: Outlook, surveilled: pd.DataFrame
) -> list[Message]:
    without = surveilled["name"][~surveilled["weather_used"]]
    if without.empty:
        return []
    if len(without) < len(surveilled):
        return [
            Message(
                "Weather is missing or stale for {areas}, so their forecast comes from detections "
                "alone.",
                areas=few(sorted(without)),
            )
        ]
    if weather.empty:
        cause = Message("There is no weather data")
    elif not (used := [d["feature"] for d in outlook.drift if d["feature"].startswith(PREFIX)]):
        cause = Message("This model does not use weather (it had none, or did no better with it)")
    elif lacking := {variable_of(name) for name in used} - set(weather.columns):
        cause = Message("The weather data lack {variables}", variables=few(sorted(lacking)))
    else:
        variables = sorted({variable_of(name) for name in used})
        day, name = min((weather["date"][weather[name].notna()].max(), name) for name in variables)
        cause = Message(
            "Weather is missing or stale ({variable} ends on {day})", variable=name, day=day.date()
        )
    return [Message("{cause}, so this forecast comes from detections alone.", cause=cause)]
