"""What deserves an alert. Each is read from the workspace's state, so a crash loses none."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from culicast.core.errors import some
from culicast.core.files import digest, read_json
from culicast.core.pages import chance
from culicast.core.steps import STEP_DAYS, Issue, Step
from culicast.lifecycle import catalog
from culicast.lifecycle.forecasts import ledger, occasions
from culicast.lifecycle.forecasts.overdue import overdue
from culicast.lifecycle.forecasts.scorecard import read_scorecard
from culicast.lifecycle.inputs.origins import read_origins
from culicast.lifecycle.inputs.validation import findings_file
from culicast.lifecycle.params import read_params
from culicast.lifecycle.registry.versions import CHALLENGER, Registry
from culicast.lifecycle.runs import last_runs
from culicast.lifecycle.storage import load_inputs
from culicast.lifecycle.workspace import Workspace

_FEWEST_SCORED, _MOST_SCORED = 3, 6  # one step's score is mostly chance


@dataclass(frozen=True)
class Alert:
    key: str  # the same for as long as it is the same matter
    title: str
    body: str


def failed_runs(workspace: Workspace, _now: datetime) -> Iterator[Alert]:
    for name, run in last_runs(workspace).items():
        if run["state"] in ("failed", "crashed"):
            body = f"It started at {run['started']}. {run['error']}"
            yield Alert(digest(name, run["error"]), f"The run of {name} {run['state']}", body)


def failed_validation(workspace: Workspace, _now: datetime) -> Iterator[Alert]:
    for name in read_origins(workspace):
        path = findings_file(workspace, name)
        if path.exists() and (problems := read_json(path)["problems"]):
            body = "\n".join([*problems, "The last good data are kept."])
            yield Alert(name, f"The {name} data failed validation", body)


def missed_issue_days(workspace: Workspace, now: datetime) -> Iterator[Alert]:
    for each in overdue(workspace, now):
        if each.day < now.date():
            start = Issue(each.day).target.start
            remedy = "It is tried again each day." if each.occasion else "It can no longer be made."
            body = f"The forecast for the step from {start} was due on {each.day}. {remedy}"
            yield Alert(f"{each.model} {start}", f"{each.model} missed an issue day", body)
    for model in catalog.MODELS:
        for record in map(ledger.read_record, ledger.published(workspace, model)[-_MOST_SCORED:]):
            if record["late"] and record["revision"] == 1 and record["as_of"] >= str(now.year):
                start = record["start"]
                body = f"The forecast for the step from {start} went out at {record['issued']}."
                yield Alert(f"{model} {start}", f"{model} missed an issue day", body)


def stale_inputs(workspace: Workspace, now: datetime) -> Iterator[Alert]:
    """Those that a forecast within a step from now will read."""
    registry, params, today = Registry(workspace), read_params(workspace), now.date()
    names = {
        name
        for champion in occasions.champions(registry)
        if occasions.issue_days(registry, champion, today, today + timedelta(STEP_DAYS))
        for name in catalog.model(champion.model).inputs_read(params.of(champion.model))
    }
    limit = pd.Timedelta(days=params.alerts.stale_days)
    since, year = pd.Timestamp(today) - limit, pd.DateOffset(years=1)
    for name, table in load_inputs(workspace, sorted(names)).items():
        if "date" not in table:
            continue
        days = table.filter(["date", "reported"]).max(axis=1)
        last = max(days.max(), pd.Timestamp(table.attrs.get("complete_through")))
        # A list of events is empty for good reason until the season has begun.
        usually_quiet = not days.between(since - year, since + limit - year).any()
        if last < since and not (catalog.inputs()[name].open_ended and usually_quiet):
            body = f"They end on {last.date()}, {(today - last.date()).days} days ago."
            yield Alert(f"{name} {last}", f"The {name} data are stale", f"{body} Check the source.")


def waiting_challengers(workspace: Workspace, _now: datetime) -> Iterator[Alert]:
    registry = Registry(workspace)
    for model in catalog.MODELS:
        if number := registry.aliases(model).get(CHALLENGER):
            body = f"See the console, or `culicast models compare {model}`, and then decide."
            yield Alert(f"{model} {number}", f"{model} version {number} waits for promotion", body)


def drifted_inputs(workspace: Workspace, now: datetime) -> Iterator[Alert]:
    for model, folder in _current_forecasts(workspace, now):
        record = ledger.read_record(folder)
        if drifted := [each["feature"] for each in record["drift"] if each["drifted"]]:
            body = (
                f"In the forecast for the step from {record['start']}, {len(drifted)} of "
                f"{len(record['drift'])} features are unlike those of its training at this time "
                f"of year: {some(drifted)}. Past skill may not hold."
            )
            yield Alert(f"{model} {record['start']}", f"The inputs of {model} have drifted", body)


def lost_skill(workspace: Workspace, now: datetime) -> Iterator[Alert]:
    margin = read_params(workspace).gate.baseline_margin
    for model in catalog.models():
        # The last word on each step of this year that went out while it could still be acted on.
        live = {
            line["start"]: line
            for line in read_scorecard(workspace, model.name)
            if not line["replay"]
            and line["score"] is not None
            and str(now.year) <= (line["issued"] or "")[:10] <= line["end"]
        }
        lines = list(live.values())[-_MOST_SCORED:]
        if len(lines) < _FEWEST_SCORED:
            continue
        score, baseline = (
            np.average([line[key] for line in lines], weights=[line["rows"] for line in lines])
            for key in ("score", "baseline")
        )
        if (baseline - score if model.metric.higher_is_better else score - baseline) > (
            margin * baseline
        ):
            body = (
                f"Over its last {len(lines)} scored forecasts, its {model.metric.title} is "
                f"{score:.4f}, against the baseline's {baseline:.4f}. So few can mislead; see "
                f"`culicast scorecard {model.name}`."
            )
            yield Alert(model.name, f"{model.name} is doing worse than its baseline", body)


def new_high_risk(workspace: Workspace, now: datetime) -> Iterator[Alert]:
    high = read_params(workspace).alerts.high_risk
    for model, folder in _current_forecasts(workspace, now):
        if (chances := catalog.model(model).forecasting().chances) is None:
            continue
        start = folder.parent.name
        earlier = _last_in_time(workspace, model, start)
        known = (
            {area for area, value in chances(earlier).items() if value >= high} if earlier else ()
        )
        risen = {
            a: value for a, value in chances(folder).items() if value >= high and a not in known
        }
        if risen:
            listed = some((f"{area} ({chance(value)})" for area, value in risen.items()), 30)
            title = f"Newly at high risk: {some(risen, 3)}"
            body = f"In {model}'s forecast for the step from {start}: {listed}."
            yield Alert(digest(model, start, sorted(risen)), title, body)


def _last_in_time(workspace: Workspace, model: str, before: str) -> Path | None:
    """That year's last earlier forecast that went out before its step ended, and so could alert."""
    for folder in reversed(ledger.published(workspace, model)):
        if before[:4] <= folder.parent.name < before:
            record = ledger.read_record(folder)
            if record["issued"][:10] <= record["end"]:
                return folder
    return None


def _current_forecasts(workspace: Workspace, now: datetime) -> Iterator[tuple[str, Path]]:
    """The last revision for this step and for the next."""
    present = Step.of(now.date()).start.isoformat()
    for model in catalog.MODELS:
        for start, folder in ledger.latest_revisions(workspace, model).items():
            if start >= present:
                yield model, folder


# Those that need no registry come first, since its failure may be the news.
CONDITIONS: dict[str, Callable[[Workspace, datetime], Iterator[Alert]]] = {
    "failed run": failed_runs,
    "failed validation": failed_validation,
    "high risk": new_high_risk,
    "drift": drifted_inputs,
    "live skill": lost_skill,
    "missed issue day": missed_issue_days,
    "stale input": stale_inputs,
    "challenger": waiting_challengers,
}
