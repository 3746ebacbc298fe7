"""The forecast ledger: `forecasts/MODEL/START/rN/`. What is published there never changes."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from culicast.core.files import digest, read_json, write_json
from culicast.lifecycle.clock import now
from culicast.lifecycle.workspace import Workspace

_RECORD = "forecast.json"


@contextmanager
def drafting(workspace: Workspace, model: str) -> Iterator[Path]:
    """A folder to write a forecast in, which no reader of the ledger sees."""
    workspace.forecasts(model).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".draft", ".", workspace.forecasts(model)) as holder:
        draft = Path(holder, "forecast")
        draft.mkdir()
        yield draft


def publish(workspace: Workspace, model: str, draft: Path, record: dict[str, Any]) -> Path:
    """Add the draft as a revision, unless it equals the latest. Returns the revision's folder."""
    files = sorted(draft.iterdir())
    content = digest(record, *(path.read_bytes() for path in files))
    period = workspace.forecasts(model) / record["start"]
    with workspace.locked(f"{model}-ledger", wait_s=-1):
        earlier = _revisions(period)
        if earlier and read_record(earlier[-1])["content"] == content:
            return earlier[-1]
        revision = _number(earlier[-1]) + 1 if earlier else 1
        stamps = {"revision": revision, "issued": now(), "content": content}
        write_json(draft / _RECORD, record | stamps)
        for path in draft.iterdir():
            with path.open("rb") as file:
                os.fsync(file.fileno())
        period.mkdir(exist_ok=True)
        return draft.rename(period / f"r{revision}")


def read_record(folder: Path) -> dict[str, Any]:
    return dict(read_json(folder / _RECORD))


def published(workspace: Workspace, model: str) -> list[Path]:
    """Every revision's folder, by period and then revision."""
    periods = sorted(workspace.forecasts(model).glob("[0-9]*"))
    return [folder for period in periods for folder in _revisions(period)]


def _revisions(period: Path) -> list[Path]:
    folders = (path.parent for path in period.glob(f"r*/{_RECORD}"))
    return sorted((folder for folder in folders if folder.name[1:].isdigit()), key=_number)


def _number(folder: Path) -> int:
    return int(folder.name[1:])
