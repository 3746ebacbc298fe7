"""Published forecasts against what happened."""

from typing import Any

import pandas as pd

from culicast.core.export import write_csv
from culicast.core.schema import Tables
from culicast.lifecycle import catalog
from culicast.lifecycle.forecasts import ledger
from culicast.lifecycle.params import read_params
from culicast.lifecycle.registry.roles import Roles, roles
from culicast.lifecycle.registry.versions import Registry
from culicast.lifecycle.storage import load_table
from culicast.lifecycle.workspace import Workspace

_FILE = "scorecard.csv"


def update_scorecard(workspace: Workspace, name: str, inputs: Tables) -> list[dict[str, Any]]:
    """Score every revision under today's labels. One whose outcome is unknown has no score yet."""
    model = catalog.model(name)
    folders = ledger.published(workspace, name) + ledger.published(workspace, name, replays=True)
    if not folders:
        return []
    model.require(inputs)
    params = read_params(workspace).of(name)
    forecaster = model.forecasting()
    known = forecaster.outcomes(model.prepare(inputs, params, None), params)
    by_step = known.groupby("start").indices if "start" in known else None
    lines = []
    for folder in folders:
        record = ledger.read_record(folder)
        outcomes = known if by_step is None else known.iloc[by_step.get(record["start"], [])]
        if forecaster.look_up is not None:
            rows = forecaster.look_up(folder, outcomes)
        else:
            rows = load_table(folder / ledger.ROWS).merge(outcomes, on=list(model.keys))
        lines.append(
            {key: record[key] for key in ("start", "end", "revision", "as_of", "version")}
            | {
                "rows": len(rows),
                "metric": model.metric.name,
                "score": model.metric(rows, model.output),
                "baseline": model.metric(rows, "baseline"),
            }
            | {key: record[key] for key in ("issued", "late", "replay")}
        )
    return write_scorecard(workspace, roles(Registry(workspace), name), lines)


def write_scorecard(
    workspace: Workspace, held: Roles, lines: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """With the marks that each line's version has now."""
    if lines := [held.marked(line) for line in lines]:
        write_csv(workspace.forecasts(held.model) / _FILE, pd.DataFrame(lines))
    return lines


def read_scorecard(workspace: Workspace, name: str) -> list[dict[str, Any]]:
    """As the last run or forecast left it."""
    path = workspace.forecasts(name) / _FILE
    if not path.exists():
        return []
    table = pd.read_csv(path)
    lines = table.astype(object).where(table.notna(), None).to_dict("records")
    return [{"issued": None, "late": False, "replay": False} | line for line in lines]
