"""The workspace at a glance, and starting a run from there."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form
from starlette.responses import Response

from culicast.console.login import OWN_FORM, Operator, Viewer
from culicast.lifecycle import alerts
from culicast.lifecycle.servers import serving
from culicast.lifecycle.status import model_states, summary

router = APIRouter()
_ALERTS_SHOWN = 10  # or all that are open


@router.get("/")
def overview(visit: Viewer) -> Response:
    registry = visit.registry.snapshot()
    states = model_states(registry)
    state = summary(registry, states)
    listed = sorted(alerts.recent(visit.workspace, registry), key=lambda alert: not alert["holds"])
    return visit.page(
        "overview.html",
        state=state,
        states=states,
        alerts=[alert for at, alert in enumerate(listed) if alert["holds"] or at < _ALERTS_SHOWN],
        links=serving.links(visit.workspace),
        jobs=visit.request.app.state.jobs.current(state["last_runs"]),
    )


@router.post("/start/{command}", dependencies=OWN_FORM)
def start(
    visit: Operator, command: Literal["run", "forecast"], all_data: Annotated[bool, Form()] = False
) -> Response:
    options = ["--keep-through"] if command == "run" and not all_data else []
    started = visit.request.app.state.jobs.start(command, options, visit.session.name)
    return visit.go("/", "Started." if started else "That is running already.", "")
