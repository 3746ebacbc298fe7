"""The pages of models and their versions."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query
from starlette.exceptions import HTTPException
from starlette.responses import Response

from culicast.console.login import Viewer, Visit
from culicast.console.views import PAGE_SIZE, PageNumber, paged
from culicast.lifecycle import catalog
from culicast.lifecycle.registry.roles import roles
from culicast.lifecycle.registry.versions import LAST_NUMBER, Version
from culicast.lifecycle.servers import serving
from culicast.lifecycle.status import model_states

router = APIRouter(prefix="/models")


def _known(model: str) -> str:
    if model not in catalog.MODELS:
        raise HTTPException(404)
    return model


Name = Annotated[str, Depends(_known)]


def champions(visit: Visit, states: list[dict[str, Any]]) -> dict[str, Version]:
    numbers = {each["model"]: each["champion"] for each in states}
    return {name: visit.registry.version(name, n) for name, n in numbers.items() if n}


@router.get("")
def all_models(visit: Viewer) -> Response:
    states = model_states(visit.registry)
    return visit.page("models.html", states=states, champions=champions(visit, states))


@router.get("/{model}")
def model_page(
    visit: Viewer,
    name: Name,
    before: Annotated[int | None, Query(ge=1, le=LAST_NUMBER)] = None,
    history: PageNumber = 1,
) -> Response:
    registry = visit.registry.snapshot()
    held, versions = roles(registry, name), registry.newest(name, PAGE_SIZE + 1, before)
    return visit.page(
        "model.html",
        model=catalog.model(name),
        held=held,
        champion=held.champion and registry.version(name, held.champion),
        challenger=held.challenger and registry.version(name, held.challenger),
        versions=paged(versions, 1),
        events=paged(held.events[::-1], history),
    )


@router.get("/{model}/versions/{number}")
def version_page(visit: Viewer, name: Name, number: int) -> Response:
    return visit.page(
        "version.html",
        model=catalog.model(name),
        held=roles(visit.registry, name),
        version=visit.registry.version(name, number),
        mlflow=serving.links(visit.workspace)["mlflow"],
    )
