"""The forecast flows: on request, on schedule, and as a replay."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Any

from prefect import flow

from culicast.core.errors import CulicastError, RefusedError
from culicast.core.schema import Tables
from culicast.lifecycle import catalog, demo, pipeline, retraining
from culicast.lifecycle.failures import Failures
from culicast.lifecycle.forecasts import forecasting, occasions, overdue
from culicast.lifecycle.forecasts.occasions import Occasion
from culicast.lifecycle.forecasts.publishing import publish_forecasts
from culicast.lifecycle.forecasts.scorecard import update_scorecard
from culicast.lifecycle.runs import NOTHING_DUE, OLD_DATA, Report
from culicast.lifecycle.storage import load_inputs
from culicast.lifecycle.workspace import Workspace
from culicast_flows.ingest import log, read_inputs, store
from culicast_flows.running import running
from culicast_flows.tasks import step

_GATHERING_WAIT_S = 600  # for another run's downloads; then the stored files stand in


@flow(name="forecast")
def forecast(root: str, as_of: date | None = None) -> dict[str, Any]:
    """Read the sources anew, and publish each champion's forecast for the next step."""
    workspace = Workspace.at(root)
    with running(workspace, "forecast") as report:
        asked = step(occasions.on_request, "find champions")(workspace, as_of)
        days, failures = _issue_all(workspace, asked, report)
        failures.settle(served=bool(days))
        return days[0]


@flow(name="due forecasts")
def due(root: str) -> list[dict[str, Any]]:
    """Publish the forecast of each issue day that has come and has none."""
    workspace = Workspace.at(root)
    with workspace.locked("due-forecasts", wait_s=-1), running(workspace, "forecast") as report:
        asked = step(overdue.due_now, "find issue days")(workspace)
        if not asked:
            report.add(overdue.why_none_is_due(workspace), NOTHING_DUE)
        days, failures = _issue_all(workspace, asked, report, scheduled=True)
        failures.settle(served=True)  # one that is not ready is told of as a missed issue day
        return days


@flow(name="replay")
def replay(root: str, first: date, last: date) -> list[dict[str, Any]]:
    """Forecast past issue days from what was known on each, with versions that predate them."""
    workspace = Workspace.at(root)
    with running(workspace, "replay") as report:
        asked = step(occasions.replays, "find versions")(workspace, first, last)
        days, failures = _issue_all(workspace, asked, report)
        failures.settle(served=bool(days))
        return days


def _issue_all(
    workspace: Workspace, asked: Sequence[Occasion], report: Report, scheduled: bool = False
) -> tuple[list[dict[str, Any]], Failures]:
    """One answer for each day on which any model was served."""
    days, failures = [], Failures(report)
    if models := list(dict.fromkeys(occasion.model for occasion in asked)):
        tables, notes, failed = _read_sources(workspace, models)
        for name in failed:
            report.add(f"The {name} source failed, so its last good data stood in.", OLD_DATA)
        # Where old data stand in for a source, another try may yet succeed.
        final = scheduled and not failed
        for day in sorted({occasion.as_of for occasion in asked}):
            together = [occasion for occasion in asked if occasion.as_of == day]
            if issued := _issue_day(workspace, together, tables, notes, failures, final):
                days.append(issued)
        for each in days[-1]["forecasts"] if days else ():
            report.add(f"{forecasting.result_line(each)}.")
        for model in models:
            try:
                step(update_scorecard, "score past forecasts")(workspace, model, tables)
            except CulicastError as error:  # the forecast is out, and stands
                log.warning("The scorecard of %s was not updated: %s", model, error)
    with failures.of("The copy to publish.to"):  # also of what an earlier run could not copy
        step(publish_forecasts, "copy to readers")(workspace)
    return days, failures


def _read_sources(
    workspace: Workspace, models: Sequence[str]
) -> tuple[Tables, list[str], list[str]]:
    names = retraining.inputs_of(workspace, models)
    # Stored files outlast their source, and a model checks their age for itself.
    needed = {s.name for m in models for s in catalog.model(m).inputs if s.collector is None}
    tables, notes, failed = read_inputs(workspace, names, names - needed, _GATHERING_WAIT_S)
    # A forecast never waits for a training; the next run stores what this one cannot.
    with suppress(RefusedError), pipeline.exclusive(workspace, wait_s=0):
        store(workspace, tables)
    tables.update(load_inputs(workspace, failed))
    return tables, notes + demo.notices(workspace), list(failed)


def _issue_day(
    workspace: Workspace,
    together: Sequence[Occasion],
    tables: Tables,
    notes: Sequence[str],
    failures: Failures,
    final: bool,
) -> dict[str, Any] | None:
    issued: list[dict[str, Any]] = []
    earlier = len(failures.notes)
    # The first model's bulletin shows what the others have made, so it comes last.
    for occasion in reversed(together):
        told = dict.fromkeys([*forecasting.all_notes(issued), *failures.notes[earlier:], *notes])
        with failures.of(occasion.model):
            try:
                issue = step(forecasting.issue, f"forecast {occasion.model}")
                issued.insert(0, issue(workspace, occasion, tables, list(told), issued))
            except CulicastError as error:
                if final:
                    overdue.give_up(workspace, occasion, error)
                raise
    return forecasting.combined(issued, failures.notes[earlier:]) if issued else None
