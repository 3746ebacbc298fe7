"""Issuing a forecast with a registered version."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from culicast.core.drift import measure_drift
from culicast.core.errors import RefusedError
from culicast.core.language import Message
from culicast.core.model import Outlook
from culicast.core.schema import Tables
from culicast.lifecycle import catalog
from culicast.lifecycle.compute.cluster import on_this_machine
from culicast.lifecycle.forecasts import ledger
from culicast.lifecycle.forecasts.marks import marked_record
from culicast.lifecycle.forecasts.occasions import Occasion, has_seen, too_new
from culicast.lifecycle.gate.checks import label_change
from culicast.lifecycle.params import read_params
from culicast.lifecycle.registry.roles import Roles, roles
from culicast.lifecycle.registry.stored import opened
from culicast.lifecycle.registry.versions import CHAMPION, Registry, Version
from culicast.lifecycle.storage import save_table
from culicast.lifecycle.workspace import Workspace

log = logging.getLogger(__name__)


def issue(
    workspace: Workspace,
    occasion: Occasion,
    inputs: Tables,
    notes: Sequence[str] = (),
    others: Sequence[dict[str, Any]] = (),
) -> dict[str, Any]:
    """`others` are forecasts for the same period, whose files this one may show."""
    name, number, as_of = occasion.model, occasion.version, occasion.as_of
    log.info("Forecasting as of %s with %s version %d", as_of, name, number)
    registry, model = Registry(workspace), catalog.model(name)
    forecaster, version = model.forecasting(), registry.version(name, number)
    if has_seen(version, as_of):
        raise too_new(version, as_of)
    held = roles(registry, name)
    notes = [*notes, *_check_gated(held, version)]
    model.require(inputs)
    # Today's parameters say what is true of the inputs; the champion's, how it reads them.
    today = read_params(workspace)
    tables = model.prepare(inputs, today.of(name), as_of)
    with (
        opened(registry, version) as champion,
        ledger.drafting(workspace, name, occasion.replay) as draft,
    ):
        champion.check()
        params, details = champion.params, champion.facts["details"]
        rows = forecaster.rows(tables, params, as_of, details)
        scored = champion.predict(rows)
        rows = rows.join(scored[list(forecaster.scores or scored.columns)])
        drift = measure_drift(champion.training, rows, champion.facts["features"])
        untrained = []
        if forecaster.reads_labels:
            learned = champion.training[champion.training["group"].isin(rows["group"])]
            untrained = sorted(set(rows["group"]) - set(learned["group"]))
            change = label_change(learned, forecaster.outcomes(tables, params), model.keys)
            notes = [*notes, *_check_history(version, *change, today.gate.max_label_change)]
        outlook = Outlook(
            as_of=as_of,
            rows=rows,
            drift=drift,
            untrained_groups=untrained,
            version=number,
            data_through=champion.data_through,
            metrics=champion.metrics,
            notes=notes,
            details=details,
            weights=champion.weights,
            score=champion.predict,
            companions={role: Path(path) for role, path in _files(others).items()},
            cache=workspace.state
            / "cache"
            / ("replays" if occasion.replay else "forecasts")
            / name,
            spread=on_this_machine,
            late=occasion.late,
            replay=occasion.replay,
        )
        products = forecaster.publish(tables, params, outlook, draft)
        save_table(draft / ledger.ROWS, rows)
        record = {
            "model": name,
            "version": number,
            "as_of": as_of.isoformat(),
            "start": rows["start"].min(),
            "end": rows["end"].max(),
            "files": {role: path.name for role, path in products.files.items()},
            "notes": list(products.notes),
            "drift": drift,
            "late": occasion.late,
            "replay": occasion.replay,
        }
        folder = ledger.publish(draft, record)
    files = {role: str(folder / path.name) for role, path in products.files.items()}
    # These notes, unlike the stored ones, can still be translated for another model's bulletin.
    return marked_record(registry, folder) | {"files": files, "notes": list(products.notes)}


def _check_gated(held: Roles, version: Version) -> list[str]:
    if held.forcing(version.number):
        return [
            Message(
                "Version {version} of {model} was forced into use by an operator, who overrode "
                "the checks of the gate.",
                version=version.number,
                model=version.model,
            )
        ]
    if CHAMPION not in version.aliases or CHAMPION not in held.ungated:
        return []
    return [
        Message(
            "Version {version} of {model} was made the champion directly in MLflow, without the "
            "checks of the gate.",
            version=version.number,
            model=version.model,
        )
    ]


def _check_history(version: Version, changed: float, lost: float, limit: float) -> list[str]:
    if lost > limit:
        raise RefusedError(
            f"The data now hold {lost:.0%} fewer past positives than {version.model} version "
            f"{version.number} learned from, so its chances would be too low. Restore the full "
            "history or, if the change is right, `culicast run` and promote the new version with "
            "--force"
        )
    warning = Message("Past data have changed a lot since the model was trained on them.")
    return [warning] if changed > limit else []


def _files(forecasts: Sequence[dict[str, Any]]) -> dict[str, str]:
    """Where two have a role, the first has it."""
    return {role: path for each in reversed(forecasts) for role, path in each["files"].items()}


def result_line(forecast: dict[str, Any]) -> str:
    kind = "Replay" if forecast["replay"] else "Late forecast" if forecast["late"] else "Forecast"
    return (
        f"{kind} for {forecast['start']} to {forecast['end']}, revision {forecast['revision']}, "
        f"by {forecast['model']} version {forecast['version']}"
    )


def all_notes(forecasts: Sequence[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(note for each in forecasts for note in each["notes"]))


def combined(forecasts: Sequence[dict[str, Any]], notes: Sequence[str]) -> dict[str, Any]:
    """One answer for all the models: the period, each file by its role, and every note."""
    return {
        **{key: forecasts[0][key] for key in ("as_of", "start", "end")},
        **dict.fromkeys(("bulletin", "report", "map")),
        **_files(forecasts),
        "notes": list(dict.fromkeys([*all_notes(forecasts), *notes])),
        "forecasts": list(forecasts),
    }
