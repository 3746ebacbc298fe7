"""Serving stored pages so that none can act as its reader, and no path leads out."""

from pathlib import Path

from fastapi import APIRouter, Request
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, HTMLResponse, Response

from culicast.console.forecasts import records_of
from culicast.console.login import Viewer
from culicast.console.models import Name
from culicast.console.views import templates
from culicast.lifecycle.forecasts import ledger
from culicast.lifecycle.registry.stored import opened

router = APIRouter(prefix="/files")
_SHOWN = (".html", ".png", ".gif")  # anything else is a download


def _is_framed(request: Request) -> bool:
    return request.headers.get("sec-fetch-dest") == "iframe"


def confined(request: Request) -> dict[str, str]:
    """A page gets either its scripts or the console's origin, and never both.

    In a frame it keeps the origin, or the browser would send no cookie when a link is followed.
    """
    framed = _is_framed(request)
    return {
        "Content-Security-Policy": (
            f"sandbox allow-downloads allow-{'same-origin' if framed else 'scripts'}; "
            "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; "
            "img-src data:; form-action 'none'; base-uri 'none'; frame-ancestors 'self'"
        )
    }


def inside(folder: Path, path: str, suffix: str = "") -> Path:
    """A file under `folder`, links followed. Hidden names are drafts, or lead upward."""
    try:
        found = (folder / path).resolve()
        parts = found.relative_to(folder.resolve()).parts
        if found.is_file() and path.endswith(suffix) and all(part[0] != "." for part in parts):
            return found
    except (ValueError, OSError):
        pass
    raise HTTPException(404)


@router.get("/forecasts/{model}/{path:path}")
def forecast_file(visit: Viewer, name: Name, path: str) -> Response:
    found = inside(visit.workspace.forecasts(name), path)
    is_page = found.suffix == ".html" and found.with_name(ledger.RECORD).exists()
    if is_page and not _is_framed(visit.request):  # the page around a frame has the marks
        (record,) = records_of(visit, [found.parent])
        if record.get("rolled_back") or record.get("map_rolled_back"):
            banner = templates.get_template("withdrawn.html").render(record=record)
            page = found.read_text("utf-8").replace("<body>", f"<body>{banner}", 1)
            return HTMLResponse(page, headers=confined(visit.request))
    saved_as = None if found.suffix in _SHOWN else found.name
    return FileResponse(found, headers=confined(visit.request), filename=saved_as)


@router.get("/reports/{model}/{number}")
def report(visit: Viewer, name: Name, number: int) -> Response:
    with opened(visit.registry, visit.registry.version(name, number)) as stored:
        return Response(stored.report, media_type="text/html", headers=confined(visit.request))
