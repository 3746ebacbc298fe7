"""Writing a survey's files, and copying them to their readers."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

import pandas as pd

from culicast.core.errors import InputError
from culicast.core.export import write_csv
from culicast.core.files import write_text
from culicast.core.language import in_every_language
from culicast.facade.maps.page import MAP, WORKLIST, written
from culicast.facade.maps.survey import Survey
from culicast.sources.destinations import destination

_NAMES = {
    **in_every_language({"map": MAP, "worklist_page": WORKLIST}),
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
    for name, page in written(survey):  # the map first, since it marks the others as ours
        write_text(files["map"].with_name(name), page)
    for role, table in (("areas", survey.areas), ("worklist", survey.worklist)):
        write_csv(files[role], pd.DataFrame(table.drop(columns="geometry")))
        days = table.select_dtypes("datetime").astype("str")
        write_text(files[f"{role}_geojson"], table.assign(**days).to_json(drop_id=True))
    write_csv(files["buildings"], survey.buildings)
    write_csv(files["credits"], survey.credits)


def send(survey: Survey, files: dict[str, Path], location: str) -> str:
    """Copy the files to a new revision of the day, or find them in one. Returns its address."""
    # Every building's position and grade is more than any reader of a worklist needs.
    sent = [path for role, path in files.items() if role != "buildings"]
    sent.sort(key=lambda path: path.suffix == ".html")  # pages follow the files that they name
    with destination(location, "facade", Path.cwd()) as there:
        folders = (f"{survey.plan.today}/r{number}" for number in count(1))
        folder = next(each for each in folders if there.add(each, sent))
        there.point_latest(folder, MAP, files["worklist"], _NAMES.values())
    return f"{there.address}/{folder}"
