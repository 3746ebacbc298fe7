"""Writing a survey's files, and copying them to their readers."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

import pandas as pd

from culicast.core.export import write_sheet
from culicast.core.language import in_every_language
from culicast.core.outputs import Outputs, check_not_input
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


def files_in(folder: Path, inputs: Sequence[Path]) -> dict[str, Path]:
    """Where each product will go, by role."""
    files = {role: folder / name for role, name in _NAMES.items()}
    for path in files.values():
        check_not_input(path, inputs)
    return files


def publish(survey: Survey, files: dict[str, Path], outputs: Outputs) -> None:
    texts = {files["map"].with_name(name): page for name, page in written(survey)}
    sheets = {files["buildings"]: survey.buildings, files["credits"]: survey.credits}
    for role, table in (("areas", survey.areas), ("worklist", survey.worklist)):
        sheets[files[role]] = pd.DataFrame(table.drop(columns="geometry"))
        days = table.select_dtypes("datetime").astype("str")
        texts[files[f"{role}_geojson"]] = table.assign(**days).to_json(drop_id=True)
    for path, text in texts.items():
        with outputs.staged(path) as draft:
            draft.write_text(text, encoding="utf-8")
    for path, sheet in sheets.items():
        with outputs.staged(path) as draft:
            write_sheet(draft, sheet)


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
