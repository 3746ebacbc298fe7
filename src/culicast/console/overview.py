"""The workspace at a glance, and starting a run from there."""

from pathlib import Path
from typing import Literal

from fastapi import APIRouter
from starlette.responses import Response

from culicast.console.login import OWN_FORM, Operator, Viewer
from culicast.console.models import champions
from culicast.lifecycle import alerts
from culicast.lifecycle.forecasts import ledger
from culicast.lifecycle.servers import serving
from culicast.lifecycle.status import last_checks, status

router = APIRouter()
_ALERTS_SHOWN = 10


@router.get("/")
def overview(visit: Viewer) -> Response:
    state = status(visit.workspace)
    latest = (each["latest_forecast"] for each in state["models"])
    holding_first = sorted(alerts.recent(visit.workspace), key=lambda alert: not alert["holds"])
    return visit.page(
        "overview.html",
        state=state,
        champions=champions(visit, state["models"]),
        forecasts=[ledger.read_record(Path(folder)) for folder in latest if folder],
        alerts=holding_first[:_ALERTS_SHOWN],
        checks=last_checks(visit.workspace),
        links=serving.links(visit.workspace),
        jobs=visit.request.app.state.jobs.by_command,
    )


@router.post("/start/{command}", dependencies=OWN_FORM)
def start(visit: Operator, command: Literal["run", "forecast"]) -> Response:
    started = visit.request.app.state.jobs.start(command, visit.session.name)
    return visit.go("/", "Started." if started else "That is running already.")
