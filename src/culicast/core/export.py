"""Writing tables as CSV that a spreadsheet opens safely, and reading their text back."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from culicast.core.files import staged

# Where Excel parts cells at semicolons, it starts one after each, and after each line break.
_FORMULA = re.compile(r"^(?=[-=+@\t\r])|(?<=[;\t\r\n])(?=[-=+@])")
_GUARD = re.compile(r"^'(?=[-=+@\t\r])|(?<=[;\t\r\n])'(?=[-=+@])")
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')  # how other programs save the zeros of 007
_SIGNED_NUMBER = re.compile(r"[+-][0-9.,]*([eE][+-]?[0-9]+)?")  # or a sign alone


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """A table that programs read."""
    _write(path, [table], "utf-8")


def write_sheet(path: Path, table: pd.DataFrame) -> None:
    """A CSV for people. Without its byte-order mark, Excel on Windows would garble São José."""
    write_sheet_parts(path, [table])


def write_sheet_parts(path: Path, parts: Iterable[pd.DataFrame]) -> None:
    """As `write_sheet`, for a table that is never whole in memory."""
    _write(path, parts, "utf-8-sig")


def _write(path: Path, parts: Iterable[pd.DataFrame], encoding: str) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with staged(path) as draft, draft.open("w", encoding=encoding, newline="") as file:
        for number, part in enumerate(parts):
            safe = part.rename(columns=_as_text)
            for at, (_, cells) in enumerate(part.items()):  # a user's columns may share a name
                if cells.dtype.kind in "OU":  # text, or categories of it
                    safe.isetitem(at, pd.Series(map(_as_text, cells.tolist()), cells.index, object))
            safe.to_csv(file, index=False, header=number == 0, lineterminator="\n")


def _as_text(cell: object) -> object:
    if not isinstance(cell, str) or _SIGNED_NUMBER.fullmatch(cell):
        return cell
    # The writer puts no quotes around a lone carriage return, which would then end the row.
    return _FORMULA.sub("'", re.sub("\r\n?", "\n", cell) if "\r" in cell else cell)


def unguarded(cell: str) -> str:
    """A cell's text as it was before it was saved for a spreadsheet."""
    kept = _KEPT_AS_TEXT.fullmatch(cell)
    return kept[1] if kept else _GUARD.sub("", cell)
