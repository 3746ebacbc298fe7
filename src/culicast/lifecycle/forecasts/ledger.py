"""The forecast ledger: `forecasts/MODEL/START/rN/`. What is published there never changes.

Replays have a ledger of their own, `forecasts/MODEL/replays/`, so none supersedes a real forecast.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

from culicast.core.files import digest, read_json, write_json
from culicast.core.steps import Step
from culicast.lifecycle.clock import now
from culicast.lifecycle.workspace import Workspace

RECORD, ROWS = "forecast.json", "rows.parquet"


def _root(workspace: Workspace, model: str, replays: bool) -> Path:
    return workspace.forecasts(model) / "replays" if replays else workspace.forecasts(model)


@contextmanager
def drafting(workspace: Workspace, model: str, replay: bool = False) -> Iterator[Path]:
    """A folder to write a forecast in, which no reader sees. A ledger has one draft at a time."""
    draft = _root(workspace, model, replay) / ".draft"
    with workspace.locked(f"{model}-{'replays' if replay else 'ledger'}", wait_s=-1):
        shutil.rmtree(draft, ignore_errors=True)  # a killed forecast's
        draft.mkdir(parents=True)
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def publish(draft: Path, record: dict[str, Any]) -> Path:
    """Add the draft as a revision, unless it equals the latest. Returns the revision's folder."""
    content = digest(record, *(path.read_bytes() for path in sorted(draft.iterdir())))
    period = draft.with_name(record["start"])
    earlier = _revisions(period)
    if earlier and read_record(earlier[-1])["content"] == content:
        return earlier[-1]
    revision = _number(earlier[-1]) + 1 if earlier else 1
    write_json(draft / RECORD, record | {"revision": revision, "issued": now(), "content": content})
    for path in draft.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
    period.mkdir(exist_ok=True)
    return draft.rename(period / f"r{revision}")


def read_record(folder: Path) -> dict[str, Any]:
    return {"late": False, "replay": False, **read_json(folder / RECORD)}


def published(workspace: Workspace, model: str, replays: bool = False) -> list[Path]:
    """Every revision's folder, by period and then revision."""
    periods = sorted(_root(workspace, model, replays).glob("[0-9]*"))
    return [folder for period in periods for folder in _revisions(period)]


def of_period(workspace: Workspace, model: str, record: dict[str, Any]) -> list[Path]:
    """A model's revisions for the same period as a forecast, and replays if that is one."""
    return _revisions(_root(workspace, model, record["replay"]) / record["start"])


def latest_revisions(workspace: Workspace, model: str) -> dict[str, Path]:
    """By the first day of the period, in order."""
    return {folder.parent.name: folder for folder in published(workspace, model)}


def current_revisions(workspace: Workspace, model: str, today: date) -> list[Path]:
    """The last revision for this step and for the next."""
    present = Step.of(today).start.isoformat()
    return [path for start, path in latest_revisions(workspace, model).items() if start >= present]


def _revisions(period: Path) -> list[Path]:
    folders = (path.parent for path in period.glob(f"r*/{RECORD}"))
    return sorted((folder for folder in folders if folder.name[1:].isdigit()), key=_number)


def _number(folder: Path) -> int:
    return int(folder.name[1:])
