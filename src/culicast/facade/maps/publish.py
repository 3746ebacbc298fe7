"""Writing a survey's files."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from culicast.core.errors import InputError
from culicast.core.export import write_csv
from culicast.core.files import write_text
from culicast.facade.maps.page import page
from culicast.facade.maps.survey import Survey

_NAMES = {
    "map": "map.html",
    "worklist": "worklist.csv",
    "worklist_geojson": "worklist.geojson",
    "areas": "areas.csv",
    "areas_geojson": "areas.geojson",
    "buildings": "buildings.csv",
    "credits": "credits.csv",
}
_TITLE = b"<title>Facades: where to visit"


def files_in(folder: Path, inputs: Sequence[Path]) -> dict[str, Path]:
    """Where each product will go, by role."""
    files = {role: folder / name for role, name in _NAMES.items()}
    earlier_map = files["map"].is_file() and _TITLE in files["map"].read_bytes()
    for path in files.values():
        if path.exists() and any(map(path.samefile, inputs)):
            raise InputError(f"{path} is an input, and would be overwritten; give another --out")
        if path.exists() and not earlier_map:
            raise InputError(f"{path} is not part of an earlier map; give another --out")
    return files


def publish(survey: Survey, files: dict[str, Path]) -> None:
    write_text(files["map"], page(survey))  # first, since it marks the others as ours
    for role, table in (("areas", survey.areas), ("worklist", survey.worklist)):
        write_csv(files[role], pd.DataFrame(table.drop(columns="geometry")))
        days = table.select_dtypes("datetime").astype("str")
        write_text(files[f"{role}_geojson"], table.assign(**days).to_json(drop_id=True))
    write_csv(files["buildings"], survey.buildings)
    write_csv(files["credits"], survey.credits)
