"""The pages of models and their versions."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query
from starlette.exceptions import HTTPException
from starlette.responses import Response

from culicast.console.login import Viewer
from culicast.console.views import PAGE_SIZE, PageNumber, paged
from culicast.lifecycle import catalog
from culicast.lifecycle.model_state import ModelState
from culicast.lifecycle.registry.roles import roles
from culicast.lifecycle.registry.stored import known_fault
from culicast.lifecycle.registry.versions import LAST_NUMBER
from culicast.lifecycle.servers import serving
from culicast.lifecycle.status import model_states

router = APIRouter(prefix="/models")


def _known(model: str) -> str:
    if model not in catalog.MODELS:
        raise HTTPException(404)
    return model


Name = Annotated[str, Depends(_known)]


@router.get("")
def all_models(visit: Viewer) -> Response:
    return visit.page("models.html", states=model_states(visit.registry))


@router.get("/{model}")
def model_page(
    visit: Viewer,
    name: Name,
    before: Annotated[int | None, Query(ge=1, le=LAST_NUMBER)] = None,
    history: PageNumber = 1,
) -> Response:
    registry = visit.registry.snapshot()
    state, versions = ModelState(registry, name), registry.newest(name, PAGE_SIZE + 1, before)
    return visit.page(
        "model.html",
        model=catalog.model(name),
        state=state,
        versions=paged(versions, 1),
        events=paged(state.held.events[::-1], history),
    )


@router.get("/{model}/versions/{number}")
def version_page(visit: Viewer, name: Name, number: int) -> Response:
    version = visit.registry.version(name, number)
    return visit.page(
        "version.html",
        model=catalog.model(name),
        held=roles(visit.registry, name),
        version=version,
        fault=known_fault(visit.registry, version),
        mlflow=serving.links(visit.workspace)["mlflow"],
    )
