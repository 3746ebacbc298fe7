"""A workspace at a glance. It takes no lock, so it answers during a run."""

import logging
from datetime import date
from typing import Any

import pyarrow.parquet

from culicast.lifecycle import catalog
from culicast.lifecycle.forecasts import occasions
from culicast.lifecycle.inputs.findings import input_problems
from culicast.lifecycle.inputs.origins import read_origins
from culicast.lifecycle.inputs.suites import data_docs
from culicast.lifecycle.masking import told
from culicast.lifecycle.model_state import ModelState
from culicast.lifecycle.registry.versions import Registry
from culicast.lifecycle.retraining import cut_offs
from culicast.lifecycle.runs import last_runs
from culicast.lifecycle.servers import schedules, serving
from culicast.lifecycle.storage import stored_inputs
from culicast.lifecycle.workspace import FORMAT, Workspace

chatter = logging.getLogger("tools")


def status(workspace: Workspace) -> dict[str, Any]:
    registry = Registry(workspace).snapshot()
    return summary(registry, model_states(registry))


def model_states(registry: Registry) -> list[ModelState]:
    return [ModelState(registry, name) for name in catalog.MODELS]


def summary(registry: Registry, models: list[ModelState]) -> dict[str, Any]:
    workspace, problems = registry.workspace, input_problems(registry.workspace)
    inputs = input_states(workspace)
    return {
        "workspace": str(workspace.root),
        "format": FORMAT,
        "tracking_uri": registry.shown_uri,
        "data_docs": str(data_docs(workspace)) if data_docs(workspace).exists() else None,
        "inputs": [each | {"problems": problems.get(each["input"], [])} for each in inputs],
        "models": [each.summary() for each in models],
        "last_runs": last_runs(workspace),
        **_coming(registry),
    }


def input_states(workspace: Workspace) -> list[dict[str, Any]]:
    return [_input(workspace, name, each.shown) for name, each in read_origins(workspace).items()]


def _input(workspace: Workspace, name: str, source: str) -> dict[str, Any]:
    """From the file's footer, so that the table's size does not matter."""
    rows, days = None, []
    if stored_inputs(workspace, [name]):
        with workspace.input_file(name).open("rb") as file:
            footer = pyarrow.parquet.read_metadata(file)
        rows = footer.num_rows
        for at, column in enumerate(footer.schema):
            if column.path == "date" and column.logical_type.type == "TIMESTAMP":
                parts = (footer.row_group(n).column(at) for n in range(footer.num_row_groups))
                days = [
                    p.statistics.max for p in parts if p.statistics and p.statistics.has_min_max
                ]
    last = max(days).date() if days else None
    return {
        "input": name,
        "source": source,
        "rows": rows,
        "last_date": last and last.isoformat(),
        "age_days": last and (date.today() - last).days,
    }


def _coming(registry: Registry) -> dict[str, Any]:
    workspace = registry.workspace
    shared = "prefect" if serving.links(workspace)["prefect"] else None
    coming: dict[str, Any] = {
        "through": {},
        "next_runs": {},
        "seasons": {},
        "schedules": [],
        "schedules_served_by": "up" if serving.served(workspace) else shared,
        "schedules_problem": None,
    }
    try:
        coming["through"] = {model: day.isoformat() for model, day in cut_offs(workspace).items()}
        seasons = {
            model: {key: day.isoformat() for key, day in vars(season).items()}
            for model, season in occasions.seasons(registry).items()
        }
        issue_days = [season["next_issue"] for season in seasons.values()]
        coming["next_runs"] = {"forecast": min(issue_days)} if issue_days else {}
        coming |= {"seasons": seasons, "schedules": schedules.next_runs(workspace, registry)}
    except Exception as error:  # a mistyped setting must not hide the rest
        chatter.exception("The next runs are unknown")
        coming["schedules_problem"] = f"The next runs are unknown: {told(error)}"
    return coming
