"""The inputs' last checks, and Great Expectations' Data Docs on them."""

from importlib.resources import files

from bs4 import BeautifulSoup
from fastapi import APIRouter
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, RedirectResponse, Response

from culicast.console.login import Viewer
from culicast.console.stored_files import confined, inside
from culicast.lifecycle.inputs.findings import faults_file, last_checks
from culicast.lifecycle.inputs.origins import read_origins
from culicast.lifecycle.inputs.suites import data_docs
from culicast.lifecycle.status import input_states

router = APIRouter(prefix="/data")


@router.get("")
def inputs(visit: Viewer) -> Response:
    states, checks = input_states(visit.workspace), last_checks(visit.workspace)
    return visit.page("data.html", inputs=states, checks=checks)


@router.get("/docs/{path:path}")
def docs(visit: Viewer, path: str) -> Response:
    """Their scripts, styles and logo come from the web, so they are served with a local style."""
    index = data_docs(visit.workspace)
    if path == index.name:  # it is empty without its scripts
        return RedirectResponse("/data", 303)
    page = BeautifulSoup(inside(index.parent, path, ".html").read_bytes(), "html.parser")
    for unwanted in page.select("script, link, style, img, iframe, footer, .modal, .sticky"):
        unwanted.extract()
    style = page.new_tag("style")
    style.string = files(__package__).joinpath("static", "data-docs.css").read_text("utf-8")
    (page.head or page).append(style)
    return Response(page.encode(), media_type="text/html", headers=confined(visit.request))


@router.get("/{name}/faults.csv")
def faults(visit: Viewer, name: str) -> Response:
    if name not in read_origins(visit.workspace):
        raise HTTPException(404)
    path = faults_file(visit.workspace, name)
    return FileResponse(inside(path.parent, path.name), filename=f"{name}-faults.csv")
