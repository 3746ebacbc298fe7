"""Writing tables that people open in a spreadsheet."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from culicast.core.files import staged

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SIGNED_NUMBER = re.compile(r"[+-][0-9.,]*([eE][+-]?[0-9]+)?")  # or a sign alone


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    write_csv_parts(path, [table])


def write_csv_parts(path: Path, parts: Iterable[pd.DataFrame]) -> None:
    """As `write_csv`, for a table that is never whole in memory."""
    with staged(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        for number, part in enumerate(parts):
            safe = part.rename(columns=_as_text)
            for at, (_, cells) in enumerate(part.items()):  # a user's columns may share a name
                if pd.api.types.is_string_dtype(cells.dtype):
                    safe.isetitem(at, pd.Series(map(_as_text, cells.tolist()), cells.index, object))
            safe.to_csv(file, index=False, header=number == 0, lineterminator="\n")


def _as_text(cell: object) -> object:
    starts_one = isinstance(cell, str) and cell.startswith(_FORMULA_STARTS)
    return f"'{cell}" if starts_one and not _SIGNED_NUMBER.fullmatch(str(cell)) else cell
