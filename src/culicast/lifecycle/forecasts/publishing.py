"""Copying the ledger's forecasts to where their readers are."""

import json
import logging
from datetime import date
from pathlib import Path
from typing import Any

from culicast.core import pages
from culicast.core.errors import InputError
from culicast.core.files import file_hash
from culicast.core.language import LANGUAGES
from culicast.lifecycle import catalog
from culicast.lifecycle.forecasts import ledger
from culicast.lifecycle.forecasts.marks import marked_record
from culicast.lifecycle.params import read_params
from culicast.lifecycle.registry.versions import Registry
from culicast.lifecycle.workspace import Workspace
from culicast.sources.destinations import Destination, destination

_LATEST, _PAGE = "latest.json", "latest.html"

log = logging.getLogger(__name__)


def publish_forecasts(workspace: Workspace) -> list[str]:
    """Copy what `publish.to` lacks, and return the addresses of those revisions."""
    if not (location := read_params(workspace).publish.to):
        return []
    added = []
    with workspace.locked("publishing", wait_s=-1):
        for model in catalog.MODELS:
            if revisions := ledger.published(workspace, model):
                latest = marked_record(Registry(workspace), revisions[-1])
                with destination(location, model, workspace.root) as there:
                    added += _catch_up(there, revisions, latest)
    return added


def _catch_up(there: Destination, revisions: list[Path], latest: dict[str, Any]) -> list[str]:
    added = []
    for revision in reversed(revisions):  # readers are waiting for the newest
        files = _files(revision)
        folder = _already_in(there, revision, files)
        if folder is None:
            folder = _add(there, revision, files)
            added.append(f"{there.address}/{folder}")
        if revision == revisions[-1]:
            _point_latest(there, folder, revision, latest)
    return added[::-1]


def _files(revision: Path) -> list[Path]:
    """S3 cannot add many at once, so pages follow what they link to, and the record is last."""
    files = (path for path in revision.glob("[!.]*") if path.name != ledger.ROWS)
    return sorted(
        files, key=lambda path: (path.name == ledger.RECORD, path.suffix == ".html", path)
    )


def _folders(revision: Path) -> tuple[str, str]:
    """Its place, and another for when a second workspace, or one since restored, has taken that."""
    usual = f"{revision.parent.name}/{revision.name}"
    return usual, f"{usual}-{file_hash(revision / ledger.RECORD)[:8]}"


def _already_in(there: Destination, revision: Path, files: list[Path]) -> str | None:
    # The record holds a hash of the other files, so they need not be read.
    record = (revision / ledger.RECORD).read_bytes()
    for folder in _folders(revision):
        whole = all(there.has(f"{folder}/{file.name}") for file in files)
        if whole and there.holds(f"{folder}/{ledger.RECORD}", record):
            return folder
    return None


def _add(there: Destination, revision: Path, files: list[Path]) -> str:
    usual, spare = _folders(revision)
    if there.add(usual, files):
        return usual
    if not there.add(spare, files):
        raise InputError(f"{there.address}/{spare} has been altered; move it away, and try again")
    log.warning("%s/%s holds another forecast, so this one is in %s", there.address, usual, spare)
    return spare


def _point_latest(there: Destination, folder: str, revision: Path, record: dict[str, Any]) -> None:
    if there.has(_LATEST) and _order(json.loads(there.read(_LATEST))) > _order(record):
        return
    files = record["files"]
    table = revision / files["bulletin"]
    there.replace(_LATEST, json.dumps(record | {"folder": folder}, indent=2).encode())
    if record["rolled_back"]:
        with table.open("rb") as file:  # only the header, since programs read no notice
            _put_notice(there, "withdrawn.html", folder, record, file.readline())
    elif record["map_rolled_back"]:
        _put_notice(there, "map_withdrawn.html", folder, record, table.read_bytes())
    else:
        there.point_latest(folder, files["report"], table, files.values())


def _put_notice(
    there: Destination, template: str, folder: str, record: dict[str, Any], table: bytes
) -> None:
    """In place of the pages that lead straight to the forecast."""
    there.replace("latest.csv", table)
    files = record["files"]
    facts = {key: date.fromisoformat(record[key]) for key in ("start", "end")}
    facts |= {key: record[key] for key in ("model", "version")}
    for language in LANGUAGES:
        target = f"{folder}/{files.get(language.role('report'), files['report'])}"
        notice = pages.render(
            __package__, template, None, language, page=_PAGE, target=target, **facts
        )
        there.replace(language.file(_PAGE), notice.encode())


def _order(record: dict[str, Any]) -> tuple[str, str]:
    return record["start"], record["issued"]
