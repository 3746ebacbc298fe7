"""What the registry's history now says of a forecast that is already out."""

from pathlib import Path
from typing import Any

from culicast.core import pages
from culicast.lifecycle import catalog
from culicast.lifecycle.forecasts import ledger
from culicast.lifecycle.registry.roles import roles
from culicast.lifecycle.registry.versions import Registry


def marked_record(registry: Registry, folder: Path) -> dict[str, Any]:
    """A revision's record, with `forced`, `rolled_back` and `map_rolled_back`."""
    record = ledger.read_record(folder)
    others = (m.name for m in catalog.models() if m.forecaster and m.name != record["model"])
    rejected = any(_shows_rejected_map(registry, folder, record, model) for model in others)
    return roles(registry, record["model"]).marked(record) | {"map_rolled_back": rejected}


def _shows_rejected_map(registry: Registry, at: Path, record: dict[str, Any], model: str) -> bool:
    """No record says which map a bulletin shows, so its page is searched for the picture."""
    if "report" not in record["files"] or not (rejected := roles(registry, model).rolled_back):
        return False
    text = (at / record["files"]["report"]).read_text("utf-8")
    # Newest first, since a picture that a sound version has drawn again is sound.
    for folder in ledger.of_period(registry.workspace, model, record)[::-1]:
        made = ledger.read_record(folder)
        picture = made["files"].get("picture")
        if picture and pages.png((folder / picture).read_bytes()) in text:
            return made["version"] in rejected
    return False
