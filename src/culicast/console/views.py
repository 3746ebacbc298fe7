"""Filling the console's templates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated, Generic, TypeVar

from fastapi import Query
from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from culicast.core.metrics import Estimate, decimals, describe_gain, standing
from culicast.lifecycle import catalog
from culicast.lifecycle.registry.roles import mark_words

Item = TypeVar("Item")
PAGE_SIZE = 20
PageNumber = Annotated[int, Query(ge=1)]


@dataclass(frozen=True)
class Paged(Generic[Item]):
    items: Sequence[Item]
    number: int
    has_more: bool


def paged(items: Sequence[Item], number: int) -> Paged[Item]:
    end = number * PAGE_SIZE
    return Paged(items[end - PAGE_SIZE : end], number, len(items) > end)


def _day(text: str) -> str:
    day = date.fromisoformat(text)
    return f"{day.day}\N{NO-BREAK SPACE}{day:%b}\N{NO-BREAK SPACE}{day.year}"


@pass_context
def _moment(context: Context, value: str | datetime) -> str:
    moment = datetime.fromisoformat(str(value)).astimezone(context["zone"])
    return f"{_day(moment.date().isoformat())}, {moment:%H:%M}\N{NO-BREAK SPACE}{moment:%Z}"


def _reach(gains: Iterable[Estimate | None]) -> float:
    """How far from zero an axis must go to hold these intervals."""
    ends = (end for each in gains if each for end in (each["value"], each["low"], each["high"]))
    return max((abs(end) for end in ends if end), default=0.01)


templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= {
    "day": _day,
    "decimals": decimals,
    "gain": describe_gain,
    "marks": mark_words,
    "moment": _moment,
    "reach": _reach,
    "standing": standing,
}


def page(request: Request, template: str, status: int = 200, /, **values: object) -> Response:
    session = getattr(request.state, "session", None)
    notices: list[tuple[str, str]] = []
    if session:
        notices, session.notices = session.notices, []
    text = templates.get_template(template).render(
        values,
        session=session,
        notices=notices,
        path=request.url.path,
        query={key: value for key, value in request.query_params.items() if key != "token"},
        models={name: catalog.model(name) for name in catalog.MODELS},
        today=datetime.now(request.app.state.zone).date().isoformat(),
        zone=request.app.state.zone,
        workspace_name=request.app.state.workspace.root.name,
    )
    return HTMLResponse(text, status)
