"""The forecast flow."""

from contextlib import suppress
from datetime import date
from typing import Any

from prefect import flow

from culicast.core.errors import RefusedError
from culicast.lifecycle import catalog, demo, forecasting, pipeline, retraining
from culicast.lifecycle.runs import recorded
from culicast.lifecycle.scorecard import update_scorecard
from culicast.lifecycle.workspace import Workspace
from culicast_flows.ingest import read_inputs, store
from culicast_flows.tasks import step


@flow(name="forecast")
def forecast(root: str, as_of: date | None = None) -> dict[str, Any]:
    """Read the sources anew, and publish each champion's forecast for the next step."""
    workspace, as_of = Workspace.at(root), as_of or date.today()
    with recorded(workspace, "forecast"):
        champions = step(forecasting.champions, "find champions")(workspace, as_of)
        models = [catalog.model(*retraining.runnable(workspace, name)) for name in champions]
        names = {name for model in models for name in model.input_names}
        needed = {schema.name for model in models for schema in model.inputs}
        tables, notes = read_inputs(workspace, names, dispensable=names - needed)
        # A forecast never waits for a training; the next run stores what this one cannot.
        with suppress(RefusedError), pipeline.exclusive(workspace, wait_s=0):
            store(workspace, tables)
        notes += demo.notices(workspace)
        issued = []
        for name, number in champions.items():
            publish = step(forecasting.issue, f"publish {name}")
            issued.append(publish(workspace, name, number, tables, as_of, notes))
            step(update_scorecard, "score past forecasts")(workspace, name, tables)
        return forecasting.combined(issued)
