"""The workspace at a glance, and starting a run from there."""

from pathlib import Path
from typing import Literal

from fastapi import APIRouter
from starlette.responses import Response

from culicast.console.login import OWN_FORM, Operator, Viewer
from culicast.console.models import champions
from culicast.lifecycle import alerts, ledger, serving
from culicast.lifecycle.status import status

router = APIRouter()
_ALERTS_SHOWN = 5


@router.get("/")
def overview(visit: Viewer) -> Response:
    state = status(visit.workspace)
    latest = (each["latest_forecast"] for each in state["models"])
    return visit.page(
        "overview.html",
        state=state,
        champions=champions(visit, state["models"]),
        forecasts=[ledger.read_record(Path(folder)) for folder in latest if folder],
        alerts=alerts.recent(visit.workspace)[:_ALERTS_SHOWN],
        links=serving.links(visit.workspace),
        jobs=visit.request.app.state.jobs.by_command,
    )


@router.post("/start/{command}", dependencies=OWN_FORM)
def start(visit: Operator, command: Literal["run", "forecast"]) -> Response:
    started = visit.request.app.state.jobs.start(command, visit.session.name)
    return visit.go("/", "Started." if started else "That is running already.")
