"""What deserves an alert. Each is read from the workspace's state, so a crash loses none."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet

from culicast.core.errors import some
from culicast.core.files import digest
from culicast.core.pages import chance
from culicast.core.steps import STEP_DAYS, Issue
from culicast.lifecycle import catalog
from culicast.lifecycle.forecasts import ledger, occasions
from culicast.lifecycle.forecasts.overdue import overdue
from culicast.lifecycle.forecasts.scorecard import read_scorecard
from culicast.lifecycle.inputs.findings import input_problems
from culicast.lifecycle.masking import masked
from culicast.lifecycle.model_state import BROKEN, FAILED_GATE, ROLLED_BACK, ModelState
from culicast.lifecycle.params import read_params
from culicast.lifecycle.registry.roles import roles
from culicast.lifecycle.registry.versions import CHAMPION, Registry
from culicast.lifecycle.runs import PASSED_OVER, last_runs
from culicast.lifecycle.storage import stored_inputs
from culicast.lifecycle.workspace import Workspace

FAILED_VALIDATION = "failed validation"
_FEWEST_SCORED, _MOST_SCORED = 3, 6  # one step's score is mostly chance
_DATES = ("date", "reported")


@dataclass(frozen=True)
class Alert:
    key: str  # the same for as long as it is the same matter
    title: str
    body: str
    over: bool = False  # it is told once, but nothing is left to do


def failed_runs(registry: Registry, _now: datetime) -> Iterator[Alert]:
    runs = last_runs(registry.workspace)
    for name, run in runs.items():
        # An input at fault has an alert of its own, however many runs it stops.
        if run["state"] in ("failed", "crashed") and not run["input"]:
            title = f"The run of {name} {run['state']}"
            body = f"It started at {run['started']}. {run['error']}"
            yield Alert(digest(name, run["error"]), title, body, _trained_since(run, runs))


def _trained_since(run: dict[str, Any], runs: dict[str, Any]) -> bool:
    """Scheduled retraining and `culicast run` have records of their own, but do the same work."""
    later = (each for each in runs.values() if each["started"] > run["started"])
    trained = {model for each in later for model in each["trained"]}
    return bool(run["models"]) and trained.issuperset(run["models"])


def stalled_retraining(registry: Registry, _now: datetime) -> Iterator[Alert]:
    """A model that is passed over has not failed, but one that is in use grows old unnoticed."""
    runs = last_runs(registry.workspace)
    for model in catalog.MODELS:
        run = runs.get(f"retrain {model}")
        if run and run["outcome"] == PASSED_OVER and CHAMPION in registry.aliases(model):
            title, body = f"{model} is no longer retrained", " ".join(run["details"])
            yield Alert(model, title, body, _trained_since(run, runs))


def failed_validation(registry: Registry, _now: datetime) -> Iterator[Alert]:
    for name, problems in input_problems(registry.workspace).items():
        body = "\n".join([*problems, "The last good data are kept."])
        yield Alert(name, f"The {name} data failed validation", masked(body))


def model_problems(kind: str, registry: Registry, _now: datetime) -> Iterator[Alert]:
    for model in catalog.MODELS:
        for each in ModelState(registry, model).problems(kind):
            body = f"{each.detail[0].upper()}{each.detail[1:]}."
            yield Alert(f"{model} {each.version}", each.title, body)


def missed_issue_days(registry: Registry, now: datetime) -> Iterator[Alert]:
    workspace = registry.workspace
    for each in overdue(workspace, now, registry):
        if each.day < now.date() and not each.withdrawn:
            step, title = Issue(each.day).target, f"{each.model} missed an issue day"
            remedy = "It is tried again each day." if each.occasion else "It can no longer be made."
            body = f"The forecast for the step from {step.start} was due on {each.day}. {remedy}"
            over = not each.occasion and step.end < now.date()
            yield Alert(f"{each.model} {step.start}", title, body, over)
    for model in catalog.MODELS:
        for record in map(ledger.read_record, ledger.published(workspace, model)[-_MOST_SCORED:]):
            if record["late"] and record["revision"] == 1 and record["as_of"] >= str(now.year):
                start = record["start"]
                body = f"The forecast for the step from {start} went out at {record['issued']}."
                yield Alert(f"{model} {start}", f"{model} missed an issue day", body, over=True)


def stale_inputs(registry: Registry, now: datetime) -> Iterator[Alert]:
    """Those that a forecast within a step from now will read."""
    workspace = registry.workspace
    params, today = read_params(workspace), now.date()
    names = {
        name
        for champion in occasions.champions(registry)
        if occasions.issue_days(registry, champion, today, today + timedelta(STEP_DAYS))
        for name in catalog.model(champion.model).inputs_read(params.of(champion.model))
    }
    limit = pd.Timedelta(days=params.alerts.stale_days)
    since, year = pd.Timestamp(today) - limit, pd.DateOffset(years=1)
    for name in stored_inputs(workspace, sorted(names)):
        table = _dates(workspace.input_file(name))
        if "date" not in table:
            continue
        days = table.max(axis=1) if "reported" in table else table["date"]
        last = max(days.max(), pd.Timestamp(table.attrs.get("complete_through")))
        # A list of events is empty for good reason until the season has begun.
        usually_quiet = not days.between(since - year, since + limit - year).any()
        if last < since and not (catalog.inputs()[name].open_ended and usually_quiet):
            body = f"They end on {last.date()}, {(today - last.date()).days} days ago."
            yield Alert(f"{name} {last}", f"The {name} data are stale", f"{body} Check the source.")


def _dates(path: Path) -> pd.DataFrame:
    """Only these columns, since a page of the console waits for them."""
    with path.open("rb") as file:
        names = pyarrow.parquet.read_schema(file).names
        return pd.read_parquet(file, columns=[each for each in names if each in _DATES])


def waiting_challengers(registry: Registry, _now: datetime) -> Iterator[Alert]:
    for model in catalog.MODELS:
        if waiting := ModelState(registry, model).waiting:
            number = waiting.number
            body = f"See the console, or `culicast models compare {model}`, and then decide."
            yield Alert(f"{model} {number}", f"{model} version {number} waits for promotion", body)


def drifted_inputs(registry: Registry, now: datetime) -> Iterator[Alert]:
    for model, folder in _current_forecasts(registry, now):
        record = ledger.read_record(folder)
        if drifted := [each["feature"] for each in record["drift"] if each["drifted"]]:
            body = (
                f"In the forecast for the step from {record['start']}, {len(drifted)} of "
                f"{len(record['drift'])} features are unlike those of its training at this time "
                f"of year: {some(drifted)}. Past skill may not hold."
            )
            yield Alert(f"{model} {record['start']}", f"The inputs of {model} have drifted", body)


def lost_skill(registry: Registry, now: datetime) -> Iterator[Alert]:
    workspace = registry.workspace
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
        rejected = roles(registry, model.name).rolled_back if live else set()
        lines = [line for line in live.values() if line["version"] not in rejected][-_MOST_SCORED:]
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


def new_high_risk(registry: Registry, now: datetime) -> Iterator[Alert]:
    high = read_params(registry.workspace).alerts.high_risk
    for model, folder in _current_forecasts(registry, now):
        if (chances := catalog.model(model).forecasting().chances) is None:
            continue
        start = folder.parent.name
        earlier = _last_in_time(registry.workspace, model, start)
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


def _current_forecasts(registry: Registry, now: datetime) -> Iterator[tuple[str, Path]]:
    """Those for this step and for the next, unless they are withdrawn."""
    for model in catalog.MODELS:
        for folder in ledger.current_revisions(registry.workspace, model, now.date()):
            if ledger.read_record(folder)["version"] not in roles(registry, model).rolled_back:
                yield model, folder


# Those that need no registry come first, since its failure may be the news.
CONDITIONS: dict[str, Callable[[Registry, datetime], Iterator[Alert]]] = {
    "failed run": failed_runs,
    FAILED_VALIDATION: failed_validation,
    "high risk": new_high_risk,
    "drift": drifted_inputs,
    "live skill": lost_skill,
    "missed issue day": missed_issue_days,
    "stale input": stale_inputs,
    "challenger": waiting_challengers,
    "stalled retraining": stalled_retraining,
    **{kind: partial(model_problems, kind) for kind in (BROKEN, FAILED_GATE, ROLLED_BACK)},
}
