"""Published forecasts, and how they scored."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fastapi import APIRouter
from starlette.exceptions import HTTPException
from starlette.responses import Response

from culicast.console.login import Viewer, Visit
from culicast.console.models import Name
from culicast.console.views import PageNumber, paged
from culicast.core.language import LANGUAGES
from culicast.lifecycle import catalog
from culicast.lifecycle.forecasts import ledger
from culicast.lifecycle.forecasts.marks import marked_record
from culicast.lifecycle.forecasts.scorecard import read_scorecard

router = APIRouter(prefix="/forecasts")


def records_of(visit: Visit, folders: Sequence[Path]) -> list[dict[str, Any]]:
    """Without marks while the registry is down, which published forecasts must outlast."""
    try:
        registry = visit.registry.snapshot()
        return [marked_record(registry, folder) for folder in folders]
    except Exception:
        logging.getLogger("tools").exception("The registry failed")
        return [ledger.read_record(folder) for folder in folders]


@router.get("")
def latest(visit: Viewer) -> Response:
    names = [model.name for model in catalog.models() if model.forecaster]
    published = (name for name in names if ledger.published(visit.workspace, name))
    return forecasts(visit, next(published, names[0]))


@router.get("/{model}")
def forecasts(
    visit: Viewer, name: Name, issue: str = "", replays: bool = False, page: PageNumber = 1
) -> Response:
    """`issue` is START/rN. By default, the latest."""
    workspace, model = visit.workspace, catalog.model(name)
    model.forecasting()
    folders = ledger.published(workspace, name, replays)[::-1]
    by_issue = {f"{folder.parent.name}/{folder.name}": folder for folder in folders}
    if issue and issue not in by_issue:
        raise HTTPException(404)
    shown = by_issue[issue] if issue else next(iter(folders), None)
    listed = paged(folders, page)
    record, *records = records_of(visit, [shown, *listed.items]) if shown else [{}]
    scores = {
        (line["start"], line["revision"]): line
        for line in read_scorecard(workspace, name)
        if line["replay"] == replays
    }
    return visit.page(
        "forecasts.html",
        model=model,
        replays=replays,
        record=record,
        folder=shown and f"/files/{shown.relative_to(workspace.root).as_posix()}",
        current={folder.parent.name: folder.name for folder in folders[::-1]},
        listed=listed,
        records=records,
        scores=scores,
        languages=LANGUAGES,
    )
