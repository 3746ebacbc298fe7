"""The console's routes put together, and its answers to errors."""

import logging
from collections.abc import Sequence
from http import HTTPStatus
from zoneinfo import ZoneInfo

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from mlflow.exceptions import MlflowException
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import Response
from starlette.staticfiles import StaticFiles

from culicast.console import actions, checks, forecasts, login, models, overview, stored_files
from culicast.console.guard import HEADERS, Guard, allowed_hosts
from culicast.console.jobs import Jobs
from culicast.console.sessions import Sessions
from culicast.console.views import page
from culicast.core.errors import CulicastError, InputError, RefusedError
from culicast.lifecycle.params import read_params
from culicast.lifecycle.workspace import Workspace

_LARGEST_BODY = 16_384
_BY_EXIT_STATUS = {InputError.exit_status: 400, RefusedError.exit_status: 409}


def create_app(workspace: Workspace, link_token: str | None, names: Sequence[str] = ()) -> FastAPI:
    """`link_token` logs in as an operator. `names` are the hosts allowed besides loopback."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.workspace, app.state.sessions = workspace, Sessions(workspace, link_token)
    app.state.jobs = Jobs(workspace)
    app.state.zone = ZoneInfo(read_params(workspace).schedule.timezone)
    for routes in (login, overview, models, actions, forecasts, checks, stored_files):
        app.include_router(routes.router)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    for kind in (HTTPException, RequestValidationError, CulicastError, MlflowException, Exception):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=_LARGEST_BODY)
    app.add_middleware(Guard, hosts=allowed_hosts(names))
    return app


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, told = error.status_code, error.detail
        if status == HTTPStatus.SEE_OTHER:
            return Response(status_code=status, headers=error.headers)
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.TOO_MANY_REQUESTS):
            then = request.url.path if request.method == "GET" else "/"
            return page(request, "login.html", status, problem=told, then=then)
    elif isinstance(error, RequestValidationError):
        status, told = 400, f"The {error.errors()[0]['loc'][-1]} is missing, or is not valid."
    elif isinstance(error, CulicastError):
        status, told = _BY_EXIT_STATUS.get(error.exit_status, 503), str(error)
    elif isinstance(error, MlflowException):  # like any fault's, its words may hold a password
        logging.getLogger("tools").error("The registry failed", exc_info=error)
        status = 503
        told = "The model registry did not give this. An administrator can run `culicast doctor`."
    else:
        status, told = 500, f"{type(error).__name__}. The details are in the workspace's log."
    response = page(request, "error.html", status, code=status, problem=told)
    response.headers.update(HEADERS)  # an unforeseen error's answer goes round the guard
    return response
