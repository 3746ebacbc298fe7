"""Bringing photos.csv up to date, with everything that its users have typed into it."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from culicast.core.cells import as_text, plain
from culicast.core.dates import read_date
from culicast.core.export import write_sheet
from culicast.core.grids import read_grid
from culicast.core.outputs import Outputs
from culicast.core.tables import about
from culicast.facade.street.choosing import Photo

_MARKS = {"image", "source", "licence", "credit"}
_ORDERS = ("dmy", "mdy", "ymd")


def update_listing(path: Path, photos: Sequence[Photo], outputs: Outputs) -> int:
    """Add the photos that it lacks, and give its number of rows."""
    header, before = _read(path) or (list(Photo._fields), [])
    names = [plain(name) for name in header]
    image = names.index("image")
    ours = {photo.image: photo._asdict() for photo in photos}
    present = {name for name in ours if (path.parent / name).exists()}

    def annotated(row: list[str]) -> bool:
        return any(cell for name, cell in zip(names, row, strict=True) if name not in Photo._fields)

    kept = [r for r in before if r[image] in present or r[image] not in ours or annotated(r)]
    unlisted = present - {row[image] for row in kept}
    if unlisted or len(kept) < len(before) or not path.exists():
        old = [
            [_cell(name, cell, ours.get(row[image])) for name, cell in zip(names, row, strict=True)]
            for row in kept
        ]
        new = [[ours[key].get(name, "") for name in names] for key in ours if key in unlisted]
        # By position, since a user's columns may share a name, or have none.
        with outputs.staged(path) as draft:
            write_sheet(draft, pd.DataFrame(old + new, columns=header, dtype=object))
    return len(kept) + len(unlisted)


def _read(path: Path) -> tuple[list[str], list[list[str]]] | None:
    """The header and the rows, if it is a list of fetched photos."""
    if not (path.is_file() and path.stat().st_size):
        return None
    with about(str(path)):
        grid = read_grid(path, lambda row: len(_MARKS.intersection(map(plain, row))))
    if not _MARKS.issubset(map(plain, grid.columns)):
        return None
    rows = [[as_text(cell) for cell in row] for row in grid.fillna("").to_numpy()]
    return list(grid.columns), [row for row in rows if any(row)]


def _cell(name: str, typed: str, fetched: dict[str, object] | None) -> object:
    """Undo what a spreadsheet does on saving, so that old and new rows are spelled alike."""
    if fetched and name == "id":
        return fetched[name]
    if name == "taken":
        days = {day.isoformat() for order in _ORDERS if (day := read_date(typed, order))}
        days = (days & {fetched[name]} if fetched else None) or days
        return days.pop() if len(days) == 1 else typed
    if name in ("lon", "lat", "heading"):
        return typed.replace(",", ".")
    return typed
