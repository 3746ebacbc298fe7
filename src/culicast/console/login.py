"""Logging in and out, and what a route may ask of its visitor."""

import secrets
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, Form, Request
from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from culicast.console.sessions import Session
from culicast.console.views import page
from culicast.core.files import digest
from culicast.lifecycle.registry.versions import Registry
from culicast.lifecycle.workspace import Workspace

router = APIRouter()


@dataclass(frozen=True)
class Visit:
    request: Request
    session: Session
    workspace: Workspace
    registry: Registry

    def page(self, template: str, **values: object) -> Response:
        return page(self.request, template, **values)

    def go(self, path: str, notice: str, tone: str = "good") -> Response:
        self.session.notices.append((notice, tone))
        return RedirectResponse(path, 303)


def _cookie(request: Request) -> str:
    """Browsers share cookies between ports, where another workspace's console may be."""
    return f"culicast-{digest(request.app.state.workspace.root)}"


def _enter(request: Request, token: str, path: str) -> Response:
    session = request.app.state.sessions.start(token, request.client.host if request.client else "")
    # One slash and no backslash: the address cannot lead to another site.
    response = RedirectResponse("/" + quote(path.lstrip("/")), 303)
    secure = request.headers.get("x-forwarded-proto", request.url.scheme).startswith("https")
    response.set_cookie(_cookie(request), session.key, httponly=True, secure=secure, samesite="lax")
    return response


def _visit(request: Request, token: str | None = None) -> Visit:
    if token is not None and request.method == "GET":
        entered = _enter(request, token, request.url.path)
        raise HTTPException(
            303, headers={h: entered.headers[h] for h in ("location", "set-cookie")}
        )
    state = request.app.state
    session = state.sessions.find(request.cookies.get(_cookie(request), ""))
    if session is None:
        raise HTTPException(401, "")
    request.state.session = session
    return Visit(request, session, state.workspace, Registry(state.workspace, session.name))


Viewer = Annotated[Visit, Depends(_visit)]


def _operator(visit: Viewer) -> Visit:
    if not visit.session.is_operator:
        raise HTTPException(403, "Your token is a viewer's. Only an operator can make changes.")
    return visit


def _own_form(visit: Viewer, proof: Annotated[str, Form()] = "") -> None:
    if not secrets.compare_digest(proof.encode(errors="replace"), visit.session.proof.encode()):
        raise HTTPException(403, "That form is not from this session. Open the page again.")


Operator = Annotated[Visit, Depends(_operator)]
OWN_FORM = [Depends(_own_form)]


@router.get("/login")
def login_form(request: Request) -> Response:
    return page(request, "login.html", problem="", then="/")


@router.post("/login")
def log_in(
    request: Request, token: Annotated[str, Form()] = "", then: Annotated[str, Form()] = "/"
) -> Response:
    return _enter(request, token, then)


@router.post("/logout", dependencies=OWN_FORM)
def log_out(visit: Viewer) -> Response:
    visit.request.app.state.sessions.end(visit.session)
    response = RedirectResponse("/login", 303)
    response.delete_cookie(_cookie(visit.request))
    return response
