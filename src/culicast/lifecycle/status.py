"""A workspace at a glance. It takes no lock, so it answers during a run."""

import logging
from datetime import date
from typing import Any

import pyarrow.parquet

from culicast.core.errors import CulicastError
from culicast.core.files import read_json
from culicast.lifecycle import catalog
from culicast.lifecycle.forecasts import ledger
from culicast.lifecycle.inputs.origins import read_origins
from culicast.lifecycle.inputs.validation import data_docs, findings_file
from culicast.lifecycle.registry.roles import roles
from culicast.lifecycle.registry.stored import params_of
from culicast.lifecycle.registry.versions import CHALLENGER, CHAMPION, Registry
from culicast.lifecycle.runs import last_runs
from culicast.lifecycle.servers import schedules, serving
from culicast.lifecycle.storage import stored_inputs
from culicast.lifecycle.workspace import FORMAT, Workspace

chatter = logging.getLogger("tools")


def status(workspace: Workspace) -> dict[str, Any]:
    registry = Registry(workspace)
    models = model_states(registry)
    return {
        "workspace": str(workspace.root),
        "format": FORMAT,
        "tracking_uri": registry.shown_uri,
        "data_docs": str(data_docs(workspace)) if data_docs(workspace).exists() else None,
        "inputs": input_states(workspace),
        "models": models,
        "last_runs": last_runs(workspace),
        **_coming(workspace, models),
    }


def model_states(registry: Registry) -> list[dict[str, Any]]:
    states = []
    for name in catalog.MODELS:
        held, forecasts = roles(registry, name), ledger.published(registry.workspace, name)
        states.append(
            {
                "model": name,
                CHAMPION: held.champion,
                CHALLENGER: held.challenger,
                "frozen": held.frozen,
                "ungated": held.ungated,
                "warnings": held.warnings,
                "latest_forecast": str(forecasts[-1]) if forecasts else None,
            }
        )
    return states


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


def last_checks(workspace: Workspace) -> dict[str, dict[str, Any] | None]:
    """What each input's last validation found, and its `page` within the Data Docs."""
    return {name: _last_check(workspace, name) for name in read_origins(workspace)}


def _last_check(workspace: Workspace, name: str) -> dict[str, Any] | None:
    findings, site = findings_file(workspace, name), data_docs(workspace).parent
    if not findings.exists():
        return None
    latest = max(site.glob(f"validations/{name}/{name}/*"), default=None)  # named by their time
    page = latest and next(latest.glob("*.html"), None)
    return {"warnings": [], **read_json(findings), "page": page and str(page.relative_to(site))}


def _coming(workspace: Workspace, models: list[dict[str, Any]]) -> dict[str, Any]:
    shared = "prefect" if serving.links(workspace)["prefect"] else None
    coming: dict[str, Any] = {
        "next_runs": {},
        "schedules": [],
        "schedules_served_by": "up" if serving.served(workspace) else shared,
        "schedules_problem": None,
    }
    try:
        issue_days = [
            forecaster.next_issue(params_of(workspace, each["model"], each[CHAMPION]), date.today())
            for each in models
            if each[CHAMPION] and (forecaster := catalog.model(each["model"]).forecaster)
        ]
        coming["next_runs"] = {"forecast": min(issue_days).isoformat()} if issue_days else {}
        coming["schedules"] = schedules.next_runs(workspace)
    except Exception as error:  # a mistyped setting or a broken champion must not hide the rest
        chatter.exception("The next runs are unknown")
        told = error if isinstance(error, CulicastError) else "a champion's files cannot be read"
        coming["schedules_problem"] = f"The next runs are unknown: {told}"
    return coming
