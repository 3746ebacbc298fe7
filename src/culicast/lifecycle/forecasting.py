"""Issuing a forecast with a model's champion."""

import logging
from collections.abc import Sequence
from datetime import date
from typing import Any

from culicast.core.drift import measure_drift
from culicast.core.errors import InputError, RefusedError
from culicast.core.model import Outlook
from culicast.core.schema import Tables
from culicast.lifecycle import catalog, ledger
from culicast.lifecycle.gate import label_change
from culicast.lifecycle.params import read_params
from culicast.lifecycle.registry.stored import opened
from culicast.lifecycle.registry.versions import CHAMPION, Registry
from culicast.lifecycle.storage import save_table
from culicast.lifecycle.workspace import Workspace

ROWS_FILE = "rows.parquet"

log = logging.getLogger(__name__)


def champions(workspace: Workspace, as_of: date) -> dict[str, int]:
    """The version that will forecast, for each model that has one."""
    if as_of > date.today():
        raise InputError(f"--as-of {as_of} has not come yet; a forecast looks ahead from its date")
    registry, found = Registry(workspace), {}
    for model in catalog.models():
        if model.forecaster is not None and (holder := registry.holder(model.name, CHAMPION)):
            through = holder.tags.get("data_through", "")
            if through > as_of.isoformat():
                raise InputError(
                    f"{model.name}'s champion (version {holder.number}) was trained on data to "
                    f"{through}, later than {as_of}, so it has seen that forecast's future. "
                    "Choose a later date, or first promote a version made by "
                    "`culicast run --through DATE`"
                )
            found[model.name] = holder.number
    if not found:
        raise InputError("No model that forecasts has a champion; train one with `culicast run`")
    return found


def issue(
    workspace: Workspace, name: str, number: int, inputs: Tables, as_of: date, notes: Sequence[str]
) -> dict[str, Any]:
    log.info("Forecasting with %s version %d", name, number)
    registry, model = Registry(workspace), catalog.model(name)
    forecaster = model.forecasting()
    # Today's parameters say what is true of the inputs; the champion's, how it reads them.
    today = read_params(workspace)
    tables = model.prepare(inputs, today.of(name), as_of)
    with opened(registry, registry.version(name, number)) as champion:
        champion.check()
        params = champion.params
        rows = forecaster.rows(tables, params, as_of)
        rows = rows.join(champion.predict(rows))
        drift = measure_drift(champion.training, rows, champion.facts["features"])
        learned = champion.training[champion.training["group"].isin(rows["group"])]
        changed, lost = label_change(learned, forecaster.outcomes(tables, params), model.keys)
        if lost > today.gate.max_label_change:
            raise RefusedError(
                f"The data now hold {lost:.0%} fewer past positives than {name} version {number} "
                "learned from, so its chances would be too low. Restore the full history or, if "
                "the change is right, `culicast run` and promote the new version with --force"
            )
        if changed > today.gate.max_label_change:
            notes = [*notes, "Past data have changed a lot since the model was trained on them."]
        outlook = Outlook(
            as_of=as_of,
            rows=rows,
            drift=drift,
            untrained_groups=sorted(set(rows["group"]) - set(learned["group"])),
            version=number,
            data_through=champion.data_through,
            metrics=champion.metrics,
            notes=notes,
        )
    with ledger.drafting(workspace, name) as draft:
        products = forecaster.publish(tables, params, outlook, draft)
        save_table(draft / ROWS_FILE, rows)
        record = {
            "model": name,
            "version": number,
            "as_of": as_of.isoformat(),
            "start": rows["start"].min(),
            "end": rows["end"].max(),
            "files": {role: path.name for role, path in products.files.items()},
            "notes": list(products.notes),
            "drift": drift,
        }
        folder = ledger.publish(workspace, name, draft, record)
    record = ledger.read_record(folder)
    return record | {"files": {role: str(folder / file) for role, file in record["files"].items()}}


def combined(forecasts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """One answer for all the models: the period, each file by its role, and every note."""
    files = {role: path for each in forecasts for role, path in each["files"].items()}
    return {
        **{key: forecasts[0][key] for key in ("as_of", "start", "end")},
        **dict.fromkeys(("bulletin", "report", "map")),
        **files,
        "notes": [note for each in forecasts for note in each["notes"]],
        "forecasts": list(forecasts),
    }
